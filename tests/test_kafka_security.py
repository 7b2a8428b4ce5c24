"""TLS and SASL, against a broker of this file's own."""

import contextlib
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import confluent_kafka
import pytest
from confluent_kafka.admin import (
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from support import Server, require_tool, wait_for
from support.guests import c_guest
from support.kafka import PrivateBroker, Topic

pytestmark = [pytest.mark.soak, pytest.mark.timeout(900)]

PASSWORD = "correct-horse"
LOGIN = "org.apache.kafka.common.security.{} required {};"


def certificate(folder, name):
    """Self-signed. Gives the files of the certificate and of its key."""
    files = folder / f"{name}.crt", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]]
    subprocess.run(command, check=True, capture_output=True)
    return [str(file) for file in files]


def free_addresses(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{server.getsockname()[1]}" for server in held]


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.split(":")[1]))) == 0


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """Listens in plain text for the tests, for clients with a certificate, and for SASL on TLS."""
    require_tool("openssl")
    folder = tmp_path_factory.mktemp("secure")
    (authority, key), client = certificate(folder, "broker"), certificate(folder, "client")
    with open(key) as first, open(authority) as second:
        (folder / "store.pem").write_text(first.read() + second.read())
    with contextlib.closing(PrivateBroker(folder / "services")) as broker:
        tls, sasl = free_addresses(2)
        given = dict(line.split("=", 1) for line in broker.properties.read_text().splitlines())
        more = f",SSL://{tls},SASL_SSL://{sasl}"
        broker.restart(
            {
                "listeners": given["listeners"] + more,
                "advertised.listeners": given["advertised.listeners"] + more,
                "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,"
                "SSL:SSL,SASL_SSL:SASL_SSL",
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": folder / "store.pem",
                "ssl.truststore.type": "PEM",
                "ssl.truststore.location": client[0],
                "listener.name.ssl.ssl.client.auth": "required",
                "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
                "listener.name.sasl_ssl.plain.sasl.jaas.config": LOGIN.format(
                    "plain.PlainLoginModule", f'user_ann="{PASSWORD}"'
                ),
                "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": LOGIN.format(
                    "scram.ScramLoginModule", ""
                ),
            }
        )
        wait_for(lambda: is_listening(sasl))
        admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 0})
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        user = UserScramCredentialUpsertion("ann", scram, PASSWORD.encode())
        admin.alter_user_scram_credentials([user])["ann"].result()
        login = {
            "security.protocol": "sasl_ssl",
            "ssl.ca.location": authority,
            "sasl.username": "ann",
            "sasl.password": PASSWORD,
        }
        mutual = {
            "security.protocol": "ssl",
            "ssl.ca.location": authority,
            "ssl.certificate.location": client[0],
            "ssl.key.location": client[1],
        }
        ways = {
            "certificate": (tls, mutual),
            "plain": (sasl, {**login, "sasl.mechanism": "PLAIN"}),
            "scram": (sasl, {**login, "sasl.mechanism": "SCRAM-SHA-512"}),
        }
        yield SimpleNamespace(plain=broker.address, ways=ways, stranger=client[0])


@pytest.fixture
def recent_library(project):
    """Variables that give Weir the Python client's librdkafka, whose SCRAM Kafka 4 accepts."""
    libraries = Path(confluent_kafka.__file__).parents[1] / "confluent_kafka.libs"
    (project / "librdkafka.so.1").symlink_to(next(libraries.glob("librdkafka-*")))
    return {"LD_LIBRARY_PATH": f"{project.path}:{libraries}"}


def define_copy(project, secure, name, brokers, properties):
    source, copy = Topic(secure.plain, name), Topic(secure.plain, name + "copy")
    source.send([b"1", b"2"])
    place = {"brokers": brokers, "properties": properties}
    project.pipeline(
        name=name,
        retries=1,
        origins=[{"kafka": {**place, "topic": source.name}}],
        destinations=[{"kafka": {**place, "topic": copy.name}}],
    )
    return copy


@pytest.mark.parametrize("way", ["certificate", "plain", "scram"])
def test_a_copy_through_a_kill(project, secure, unique, way, recent_library):
    env = recent_library if way == "scram" else {}
    copy = define_copy(project, secure, unique, *secure.ways[way])
    project.run(env={**env, "WEIR_FAULT": "kafka.before_commit"}, status=-9)
    assert PASSWORD not in project.run("--log-level", "debug", env=env).stderr
    assert copy.values(2) == [b"1", b"2"]
    stored = [file for file in (project / ".weir").rglob("*") if file.is_file()]
    assert stored and not any(PASSWORD.encode() in file.read_bytes() for file in stored)


def test_scram_on_the_systems_library_works_or_says_why_not(project, secure, unique):
    copy = define_copy(project, secure, unique, *secure.ways["scram"])
    done = project.run(status=None)
    assert "before 2.6.1" in done.stderr if done.returncode else copy.values(2) == [b"1", b"2"]


def test_a_wrong_password_is_irrecoverable(project, secure, unique):
    brokers, properties = secure.ways["plain"]
    define_copy(project, secure, unique, brokers, {**properties, "sasl.password": "wrong-horse"})
    said = project.run(status=1).stderr
    assert "Authentication failed" in said and "horse" not in said
    assert project.status()["last_error"]["class"] == "irrecoverable"


def test_a_broker_that_is_not_trusted_is_irrecoverable(project, secure, unique):
    brokers, properties = secure.ways["plain"]
    properties = {**properties, "ssl.ca.location": secure.stranger}
    define_copy(project, secure, unique, brokers, properties)
    assert "certificate verify failed" in project.run(status=1).stderr
    assert project.status()["last_error"]["class"] == "irrecoverable"


def test_a_transform_on_a_server(project, secure, unique):
    brokers, properties = secure.ways["plain"]
    flags = [word for pair in properties.items() for word in ("--kafka-property", "=".join(pair))]
    server = Server(project, "--brokers", brokers, "--cluster", unique, *flags).start()
    source, copy = Topic(secure.plain, unique), Topic(secure.plain, unique + "copy")
    words = ["--file", c_guest("obey.c"), "--name", unique, "-i", source.name, "-o", copy.name]
    server.weir("transform", "deploy", *words)
    server.weir("topic", "produce", source.name, stdin="hello\n")
    assert copy.values(1) == [b"hello"]
    assert PASSWORD not in server.get(f"/_weir/pipelines/{unique}").text
