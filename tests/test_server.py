"""`weir serve`: deployed pipelines, embedded topics, metrics, and who may ask."""

import base64
import gzip
import re
import subprocess

import jsonschema
import pytest

from support import ROOT, Server, require_tool, wait_for
from support.guests import c_guest

pytestmark = pytest.mark.threaded


def counting(project, name="counts", file="pipeline.yaml", **keys):
    definition = {
        "name": name,
        "mode": "streaming",
        "interval": "10ms",
        "origins": [{"file": {"path": "in.jsonl"}}],
        "processors": [{"aggregate": {"by": ["k"], "compute": {"total": "sum(v)"}}}],
        "destinations": [{"file": {"path": "out.jsonl"}}],
    }
    return project.pipeline({**definition, **keys}, file)


def await_total(project, total):
    wait_for(lambda: project.records("out.jsonl") == [{"k": "a", "total": total}], f"total {total}")


def test_a_deployed_pipeline_from_start_to_delete(project, server):
    project.write("in.jsonl", [{"k": "a", "v": 1}])
    project.weir("deploy", counting(project))
    await_total(project, 1)
    edit = counting(project, file="edit.yaml", processors=[{"latest": {"by": "k", "sort": "v"}}])
    assert "weir reset" in project.weir("deploy", edit, status=2).stderr
    server.restart(kill=True)
    project.append("in.jsonl", [{"k": "a", "v": 2}, {"k": "a", "v": "x"}])
    await_total(project, 3)
    project.weir("stop", "counts")
    project.append("in.jsonl", [{"k": "a", "v": 4}])
    server.restart()
    status = project.status("counts")
    assert (status["state"], status["records_in"], status["rejects"]) == ("stopped", 3, 1)
    assert status["origins"][0]["lag"] > 0
    assert "counts" in project.weir("list").stdout and "in/s" in project.weir("top").stdout.lower()
    project.weir("start", "counts")
    await_total(project, 7)

    assert [reject["stage"] for reject in project.rejects("counts")] == ["aggregate"]
    assert "left: 1" in project.weir("rejects", "counts", "--replay").stderr
    assert "left: 0" in project.weir("rejects", "counts", "--purge").stderr
    project.write("in.jsonl", [{"k": "a", "v": 100}])
    project.weir("stop", "counts", "--force")
    project.weir("reset", "counts", "--yes")
    project.weir("start", "counts")
    await_total(project, 100)

    project.weir("delete", "counts")
    assert project.weir("list", "--json").json() == []
    assert "no pipeline" in project.weir("status", "counts", status=2).stderr
    project.write("in.jsonl", [{"k": "a", "v": 5}])
    project.weir("deploy", "pipeline.yaml")
    await_total(project, 5)
    server.stop()


def test_a_deploy_after_a_run_with_another_data_folder_says_what_to_do(project, server):
    project.write("in.jsonl", [{"k": "a", "v": 1}])
    project.run("--drain", file=counting(project))
    refusal = project.weir("deploy", "pipeline.yaml", status=1).stderr
    assert "`weir reset counts`" in refusal and "give the server that run's data folder" in refusal
    project.append("in.jsonl", [{"k": "a", "v": 2}])
    project.weir("reset", "counts", "--yes")
    await_total(project, 3)


def test_a_backup_hands_a_run_over_to_a_server(project, server):
    project.write("in.jsonl", [{"k": "a", "v": 1}])
    project.run("--drain", file=counting(project))
    project.weir("backup", "pipeline.yaml", server.data_dir)
    project.append("in.jsonl", [{"k": "a", "v": 2}])
    project.weir("deploy", "pipeline.yaml")
    await_total(project, 3)
    listed = r"counts +pipeline +\w+ +2 +2 +2 +0 +0 B\n"  # Checkpoint 2, and 2 records in all.
    wait_for(lambda: re.search(listed, project.weir("list").stdout))


def test_the_ways_past_a_refused_edit(project, server):
    def summing(value):
        processors = [{"aggregate": {"by": ["k"], "compute": {"total": "sum(n)"}}}]
        return counting(project, processors=[{"set": {"n": value}}, *processors])

    project.write("in.jsonl", [{"k": "a", "v": 1}, {"k": "a", "v": "x"}])
    project.weir("deploy", summing("cast(v as integer)"))
    await_total(project, 1)
    mended = summing("coalesce(try_cast(v as integer), 10)")
    assert "`weir stop counts`" in project.weir("deploy", mended, status=2).stderr
    project.weir("stop", "counts")
    project.weir("rejects", mended, "--replay", "--data-dir", server.data_dir)
    project.weir("deploy", mended)
    await_total(project, 11)

    project.weir("stop", "counts")
    project.weir("reset", "counts", "--yes")
    project.weir("deploy", summing("7"))
    await_total(project, 14)


def test_one_failure_leaves_the_others_running(project):
    project.write("in.jsonl", [{"k": "a", "v": 1}])
    counting(project)
    project.pipeline(
        file="broken.yaml",
        mode="streaming",
        origins=[{"sqlite": {"path": "no.db", "table": "t"}}],
        destinations=[{"stdout": {}}],
    )
    project.pipeline(
        file="once.yaml",
        origins=[{"file": {"path": "in.jsonl"}}],
        destinations=[{"file": {"path": "once.jsonl"}}],
    )
    project.write("wrong.yaml", "origins: 1\n")
    server = Server(project, "--pipelines", ".").start()
    await_total(project, 1)
    wait_for(lambda: project.status("broken")["state"] == "failed")
    wait_for(lambda: project.status("once")["state"] == "finished")
    assert "wrong.yaml:1:" in server.process.stderr
    assert "wrong.yaml:1:" in project.weir("deploy", "wrong.yaml", status=2).stderr
    project.sql("no.db", "create table t(id integer primary key)")
    project.weir("start", "broken")
    assert project.status("broken")["state"] in ("idle", "running")
    server.stop()


def test_a_replaced_module_and_a_deleted_transform_leave_no_files(server):
    server.weir("topic", "create", "in", "out")
    for guest in ("objects_only.c", "obey.c"):
        words = ["--file", c_guest(guest), "--name", "chatty", "-i", "in", "-o", "out"]
        server.weir("transform", "deploy", *words)
    modules = server.data_dir / "server/modules"
    assert [path.read_bytes() for path in modules.iterdir()] == [c_guest("obey.c").read_bytes()]
    server.weir("topic", "produce", "in", stdin="print\n")
    wait_for(lambda: "careful" in server.weir("transform", "logs", "chatty").stdout)
    server.weir("delete", "chatty")
    server.stop()
    assert list(modules.iterdir()) == list(server.data_dir.rglob("*chatty*")) == []


def test_metrics_keep_a_name_out_of_their_syntax(project, server):
    project.write("in.jsonl", [{"k": "a", "v": 1}])
    project.weir("deploy", counting(project, 'a"b\\ {x}'))
    sample = 'weir_records_in_total{pipeline="a\\"b\\\\ {x}",kind="pipeline"} 1\n'
    wait_for(lambda: sample in server.get("/_weir/metrics").text)
    subprocess.run(
        [require_tool("promtool"), "check", "metrics"],
        input=server.get("/_weir/metrics").body,
        check=True,
    )


def test_topics_feed_a_pipeline_and_survive_a_kill(project, server):
    project.weir("topic", "create", "in", "out", "-p", "2")
    assert "already exists" in project.weir("topic", "create", "in", status=1).stderr
    assert "name" in project.weir("topic", "create", "../up", status=2).stderr
    project.weir("topic", "produce", "in", stdin=b'{"n":1}\r\n{"n":2}\n\xff\n{"n":3}')
    server.restart(kill=True)
    assert project.weir("topic", "consume", "in").output == b'{"n":1}\n{"n":2}\n\xff\n{"n":3}\n'
    project.pipeline(
        name="odd",
        mode="streaming",
        interval="10ms",
        origins=[{"topic": {"topic": "in"}}],
        processors=[{"filter": "n % 2 = 1"}],
        destinations=[{"topic": {"topic": "out", "compression": "zstd"}}],
    )
    project.weir("deploy", "pipeline.yaml")
    project.weir("topic", "produce", "in", "--key", "k", stdin='{"n":5}\n')
    records = project.weir("topic", "consume", "out", "--follow", "-n", "3", "--json").records()
    assert sorted((r["value"], r["key"]) for r in records) == [
        ('{"n":1}', None),
        ('{"n":3}', None),
        ('{"n":5}', "k"),
    ]
    assert "in use" in project.weir("topic", "delete", "in", status=1).stderr
    project.weir("delete", "odd")
    project.weir("topic", "delete", "in")
    assert project.weir("topic", "list", "--json").json() == [{"name": "out", "partitions": 2}]
    server.stop()


def test_retention_drops_old_records_and_a_reader_is_told(project, server):
    project.weir("topic", "create", "in", "--retention-size", "1")
    project.pipeline(
        origins=[{"topic": {"topic": "in"}}], destinations=[{"file": {"path": "out.jsonl"}}]
    )
    project.run("--data-dir", server.data_dir)
    for n in range(3):
        server.post("/_weir/topics/in/records", [{"n": n}])
    assert "offsets 0 to 1 were deleted" in project.run("--data-dir", server.data_dir).stderr
    assert project.records("out.jsonl") == [{"n": 2}]


def test_a_token_other_origins_and_large_bodies(project):
    refusal = project.weir("serve", "--listen", "0.0.0.0:0", status=2).stderr
    assert "needs a token" in refusal
    server = Server(project, "--max-body", "1KiB", env={"WEIR_TOKEN": "s3cret"}).start()
    server.get("/_weir/health")
    pair = base64.b64encode(b"anyone:s3cret").decode()
    for given, status in [
        ("", 401),
        ("Bearer s3cre", 401),
        ("Bearer s3crets3cret", 401),
        ("Basic s3cret", 401),
        ("Bearer s3cret", 200),
        (f"Basic {pair}", 200),
        (f"ApiKey {pair}", 200),
    ]:
        server.get("/_weir/pipelines", headers={"Authorization": given}, status=status)
    assert "token" in project.weir("list", status=1).stderr
    project.weir("topic", "create", "t", "--token", "s3cret")
    server.headers["Authorization"] = "Bearer s3cret"
    server.get("/_weir/pipelines", headers={"Origin": "http://elsewhere.example"}, status=403)
    server.get("/_weir/pipelines", headers={"Host": "elsewhere.example"}, status=403)
    server.get("/_weir/pipelines", headers={"Origin": server.url})
    records, zipped = "/_weir/topics/t/records", {"Content-Encoding": "gzip"}
    server.post(records, "x" * 2000, status=413)
    server.post(records, gzip.compress(b"x" * 2000), headers=zipped, status=413)
    assert server.post(records, gzip.compress(b"a\nb\n"), headers=zipped).json()["records"] == 2
    server.put("/_weir/pipelines", status=405)
    assert (
        "another server"
        in project.weir(
            "serve", "--listen", "127.0.0.1:0", "--data-dir", server.data_dir, status=1
        ).stderr
    )
    assert "s3cret" not in server.stop().stderr


def test_tls(project):
    subprocess.run(
        [
            require_tool("openssl"),
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-keyout",
            "key.pem",
            "-out",
            "cert.pem",
            "-subj",
            "/CN=weir",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ],
        cwd=project.path,
        check=True,
        capture_output=True,
    )
    process = project.spawn(
        "serve", "--listen", "127.0.0.1:0", "--tls-cert", "cert.pem", "--tls-key", "key.pem"
    )
    url = process.wait_for_log(r"listening on (https://[\d.:]+),")[1]
    assert "certificate" in project.weir("list", "--server", url, status=1).stderr
    assert project.weir("list", "--json", "--server", url, "--ca-file", "cert.pem").json() == []


def test_the_openapi_description_is_true(project, server):
    description = server.get("/_weir/openapi.json").json()
    described = [
        (m.upper(), p)
        for p, item in description["paths"].items()
        for m in item
        if m != "parameters"
    ]
    source = "".join(path.read_text() for path in (ROOT / "src/server").glob("*.c"))
    assert set(described) == set(re.findall(r'\{"(\w+)", "(/_weir/\w[^"]*)"', source))

    project.write("in.jsonl", [{"k": "a", "v": 1}])
    bodies = {
        "/_weir/pipelines": {"text": project.read(counting(project)), "folder": project.path},
        "/_weir/topics/{topic}/records": "x\n",
    }
    for method, path in sorted(
        described, key=lambda call: (call[0] == "DELETE") * (100 - len(call[1]))
    ):
        outcome = "default" if path.endswith("/logs") else "2XX"  # Only a transform has logs.
        body = bodies.get(path) if method == "POST" else None
        answer = server.request(
            method,
            path.format(name="counts", topic="t"),
            body,
            status=404 if outcome == "default" else range(200, 300),
        )
        promise = description["paths"][path][method.lower()]["responses"][outcome]
        promise = description["components"]["responses"]["Error"] if "$ref" in promise else promise
        if "content" in promise:
            jsonschema.validate(
                answer.json(),
                {
                    **promise["content"]["application/json"]["schema"],
                    "components": description["components"],
                },
            )
