"""Names and values never become a path, a header or a terminal escape.

SQL is in test_tables.py, metric labels in test_server.py, and formulas in test_formats.py.
"""

import http.server
import json
import threading

import pytest

ESCAPE = "\x1b]0;title\x07\x9b2J"
WAYS_OUT = ["..", "../up", "/root-of-all", "a/../../b", ".", "x" * 300]


def test_a_table_s_name_is_one_part_of_a_path(project):
    for name in WAYS_OUT:
        project.sql("in.db", f'create table "{name}" (id integer primary key, name text)')
        project.sql("in.db", f'insert into "{name}" values (1, ?)', [name])
    project.pipeline(
        origins=[{"sqlite": {"path": "in.db", "tables": "*"}}],
        destinations=[{"file": {"path": "out/deep/{table}/rows.json"}}],
    )
    project.run()
    written = list(project.path.rglob("rows.json"))
    assert {path.parent.parent for path in written} == {project / "out/deep"}
    assert sorted(project.records(path)[0]["name"] for path in written) == sorted(WAYS_OUT)


@pytest.mark.parametrize("name", WAYS_OUT[:5])
def test_a_pipeline_s_name_and_ids_stay_in_the_data_folder(project, name):
    project.write("a/b/in.json", [{"n": 1}])
    file = project.pipeline(
        file="a/b/p.yaml", name=name, origins=[{"file": "in.json"}], destinations=["stdout"]
    )
    before = set(project.path.rglob("*"))
    result = project.run(file=file, status=(0, 2))
    assert result.records() == [{"n": 1}] if result.returncode == 0 else "name" in result.stderr
    made = set(project.path.rglob("*")) - before
    assert all(path.is_relative_to(project / "a/b/.weir") for path in made)


def test_nothing_that_is_shown_holds_an_escape(project):
    project.write(
        f"in/{ESCAPE}.csv", f"Title {ESCAPE}\nk,n{ESCAPE},m\n{ESCAPE},1,x{ESCAPE}\nb,2,3\n"
    )
    project.write(f"in/{ESCAPE}.json", f"{ESCAPE}\n")
    project.pipeline(
        origins=[{"file": {"path": "in/*"}}],
        processors=[{"set": {"twice": "m * 2", "absent": "n"}}],
        destinations=[{"file": {"path": "out.json"}}],
    )
    for command in (
        ["preview", "pipeline.yaml"],
        ["run", "pipeline.yaml", "--log-level", "debug"],
        ["status", "pipeline.yaml"],
        ["status", "pipeline.yaml", "--json"],
        ["rejects", "pipeline.yaml"],
        ["init", f"in/{ESCAPE}.csv", "--output", "made.yaml"],
    ):
        result = project.weir(*command)
        shown = result.stdout + result.stderr
        assert "title" in shown and not set(shown) & set("\x1b\x07\x9b"), command
    assert len(project.rejects()) == 2


class Recorder(http.server.BaseHTTPRequestHandler):
    """Refuses every request, and keeps its first line and headers."""

    def refuse(self):
        self.server.seen.append((self.path, dict(self.headers)))
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.dumps({"error": {"type": "security_exception", "reason": ESCAPE}}).encode()
        self.send_response(403)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_HEAD = refuse

    def log_message(self, *_):
        pass


@pytest.fixture
def recorder():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.seen = []
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.mark.parametrize("option", ["index", "api_key", "user", "password"])
def test_an_option_adds_no_header(project, recorder, option):
    options = {"url": f"http://127.0.0.1:{recorder.server_port}", "index": "a"}
    options |= {"user": "me", "password": "pw"} if option in ("user", "password") else {}
    options[option] = "a/../b?c\r\nx-added: 1"
    project.pipeline(origins=[{"elasticsearch": options}], destinations=["stdout"])
    message = project.run(status=(1, 2)).stderr
    assert recorder.seen or "control character" in message
    assert "\x1b" not in message
    for path, headers in recorder.seen:
        assert "x-added" not in headers and "/b" not in path and "?c" not in path
