"""The wasm processor: the ABI, its misuse, and the sandbox."""

import http.server
import json
import shutil
import subprocess
import threading

import pytest

from support import SANITIZED, WEIR
from support.guests import c_guest, go_guest


def define(project, lines, module=None, second=False, **options):
    project.write("in.txt", "".join(line + "\n" for line in lines))
    wasm = {"module": module or c_guest("obey.c"), "outputs": ["a", "b"][: 1 + second], **options}
    aside = [{"file": {"path": "b.txt", "format": "text"}, "from": "m.b"}] if second else []
    project.pipeline(
        origins=[{"file": {"path": "in.txt", "format": "text"}}],
        processors=[{"wasm": wasm, "id": "m"}],
        destinations=[{"file": {"path": "a.txt", "format": "text"}}, *aside],
    )


def outputs(project, lines, **options):
    define(project, lines, **options)
    project.run()
    return project.read("a.txt").splitlines()


def test_misuse_that_returns_a_code(project):
    cases = {
        "early": ["-1 -1"],
        "small buffer": ["-2"],
        "still unread": ["still unread"],
        "payloads": ["-2 -2 -2 -2 -2"],
        "options": ["-2 -2 -3"],
        "no options": ["hi", "5"],
        "second": [],
        "past the end": ["-1"],
    }
    assert outputs(project, cases, second=True) == sum(cases.values(), [])
    assert project.read("b.txt") == "second\n"
    assert project.rejects() == []


def test_version_1_and_records_left_unread(project):
    assert outputs(project, ["one", "two"], module=c_guest("first_only.c")) == ["one"]
    project.append("in.txt", "three\nfour\n")
    project.run()
    assert project.read("a.txt") == "one\nthree\n"


def test_a_failure_costs_one_record_and_its_partial_output(project):
    reasons = {
        "trap": "unreachable",
        "exit": "exited with status 3, after it said: giving up",
        "spin": "time limit",
        "recurse": "call stack exhausted",
        "wild load": "out of bounds",
        "wild write": "outside its memory",
        "wild length": "outside its memory",
        "wild read": "outside its memory",
        "wild header": "outside its memory",
        "negative name": "wrong length",
        "long name": "wrong length",
    }
    lines = [line for bad in reasons for line in (bad, "count", "count")]
    assert outputs(project, lines, timeout="500ms") == ["1", "2"] * len(reasons)
    rejects = project.rejects()
    assert [reject["raw"] for reject in rejects] == list(reasons)
    for reject in rejects:
        assert reasons[reject["raw"]] in reject["reason"]


def test_the_sandbox(project):
    lines = ["variables", "file", "clock", "hoard", "schema", "print", "random", "random"]
    define(project, lines, env={"COLOUR": "red"})
    log = project.run().stderr
    *fixed, one, other = project.read("a.txt").splitlines()
    assert fixed == ["red input sealed", "closed", "1", "denied", "-1"]
    assert one != other
    assert "world" in log and "careful" in log and "\x1b" not in log
    assert outputs(project.fresh(), ["hoard"], memory="512MiB") == ["granted"]


def test_order_holds_over_many_chunks_and_threads(project):
    lines = [f"line {n} {'x' * 40}" for n in range(40_000)]
    define(project, lines)
    project.run("--threads", "4")
    assert project.read("a.txt").splitlines() == lines


def test_parallel_gives_each_worker_an_instance_and_keeps_order(project):
    lines = [line for n in range(30_000) for line in (f"line {n} {'x' * 40}", "count")]
    lines.append("trap")
    define(project, lines, parallel=True)
    project.run("--threads", "4")
    written = project.read("a.txt").splitlines()
    assert ["count" if line.isdigit() else line for line in written] == lines[:-1]
    assert max(map(int, written[1::2])) < len(written)  # No instance saw them all.
    assert [reject["raw"] for reject in project.rejects()] == ["trap"]


def test_json_goes_in_and_fields_come_out(project):
    project.write("in.ndjson", [{"to": "ann@example.org", "n": n} for n in (1, 2)])
    project.pipeline(
        origins=[{"file": "in.ndjson"}],
        processors=[
            {"set": {"twice": "n * 2"}},
            {"wasm": c_guest("../../sdk/template.c")},
            {"filter": "twice = 4"},
        ],
        destinations=[{"file": "out.ndjson"}],
    )
    project.run()
    assert project.records("out.ndjson") == [{"to": "***@example.org", "n": 2, "twice": 4}]


def test_a_damaged_cache_is_rebuilt(project):
    outputs(project, ["one"])
    (cached,) = project.path.glob(".weir/cache/*.cwasm")
    good = cached.read_bytes()
    cached.write_bytes(good[:5000] + bytes(5000) + good[10000:])
    project.append("in.txt", "two\n")
    project.run()
    assert project.read("a.txt") == "one\ntwo\n"
    assert cached.read_bytes() == good


IMPORT = '__attribute__((import_module("%s"), import_name("%s"))) void f(void); int main() { f(); }'


@pytest.mark.parametrize(
    "source, message",
    [
        (IMPORT % ("env", "teleport"), "env.teleport"),
        (IMPORT % ("redpanda_transform", "write_record"), "write_record with the wrong type"),
        ("int main() {}", "check_abi_version_1"),
    ],
)
def test_a_module_that_cannot_link_is_refused(project, source, message):
    define(project, ["x"], c_guest(project.write("guest.c", source)))
    assert message in project.refused()


def test_other_refusals(project):
    whole = c_guest("obey.c").read_bytes()
    for options, message in [
        ({"module": project.write("text.wasm", "hello")}, "not WebAssembly"),
        ({"module": project.write("cut.wasm", whole[:999])}, "not valid"),
        ({"module": "absent.wasm"}, "absent.wasm"),
        ({"env": {"REDPANDA_X": "1"}}, "REDPANDA_"),
        ({"env": {"A": "x" * 2049}}, "2048"),
        ({"outputs": list("abcdefghi")}, "at most 8"),
        ({"outputs": ["a", "a"]}, "twice"),
    ]:
        define(project, ["x"], **options)
        assert message in project.refused()
    define(project, ["x"], env={"REFUSE": "1"})
    assert "as it started: it exited with status 9" in project.run(status=1).stderr


@pytest.mark.skipif(SANITIZED, reason="such a build may link Wasmtime at start-up")
def test_a_missing_wasmtime_is_an_ordinary_error(project):
    define(project, ["x"])
    command = [shutil.copy(WEIR, project / "weir"), "check", project / "pipeline.yaml"]
    assert "cannot load Wasmtime" in subprocess.run(command, capture_output=True, text=True).stderr


class Registry(http.server.BaseHTTPRequestHandler):
    def answer(self, body):
        data = json.dumps(body or {}).encode()
        self.send_response(self.server.status if body else 404)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.server.seen.append(self.path)
        reference = {"name": "n", "subject": "s", "version": 1}
        known = {
            "/schemas/ids/7": {"schema": "{}", "schemaType": "JSON", "references": [reference]},
            "/subjects/a%2Fb/versions/latest": {"id": 7, "version": 2, "schema": "x"},
        }
        self.answer(known.get(self.path))

    def do_POST(self):
        self.server.seen.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.answer({"id": 12})

    def log_message(self, *_):
        pass


def test_the_schema_registry(project):
    with http.server.HTTPServer(("127.0.0.1", 0), Registry) as registry:
        registry.seen, registry.status = [], 401
        threading.Thread(target=registry.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{registry.server_port}"
        define(project, ["schema", "schema", "subject", "register"], schema_registry=url)
        assert "schema registry" in project.run(status=1).stderr
        registry.seen, registry.status = [], 200
        project.run()
        registry.shutdown()
    definition = "04047b7d02026e027302"
    assert project.read("a.txt").splitlines() == [*[definition] * 2, "0e0400027800", "-2", "0 12"]
    assert registry.seen.count("/schemas/ids/7") == 1
    assert registry.seen[-1] == {"schemaType": "JSON", "schema": "{}", "references": []}


@pytest.mark.soak
def test_standard_go_on_redpandas_sdk(project):
    lines = ["one", "bad", "aside", *["x" * 2000] * 20_000]
    assert outputs(project, lines, module=go_guest(), second=True) == [
        "ONE",
        *["X" * 2000] * 20_000,
    ]
    assert project.read("b.txt") == "ASIDE\n"
    (reject,) = project.rejects()
    assert "a bad record" in reject["reason"]
