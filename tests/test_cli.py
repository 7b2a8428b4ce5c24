"""The command line: usage, `run`'s summary, signals and terminal, and the commands on state."""

import os
import pty
import re
import signal
import socket
import subprocess
import time
import urllib.request

import pytest

from support import WEIR

DOUBLE = """
    origins: [{file: {path: in.ndjson}}]
    processors: [{set: {twice: "cast(n as integer) * 2"}}]
    destinations: [{file: {path: out.ndjson}}]
"""


def on_terminal(project, *arguments, typed=b"", **env):
    """All that weir shows on a terminal."""
    ours, theirs = pty.openpty()
    env = {**project.env, "TERM": "xterm", **env}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([WEIR, *arguments], cwd=project.path, env=env, **streams):
        os.close(theirs)
        os.write(ours, typed)
        shown = b""
        try:
            while more := os.read(ours, 4096):
                shown += more
        except OSError:  # The other end has closed.
            pass
    os.close(ours)
    return shown.decode()


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        ([], "Usage: weir COMMAND"),
        (["rnu"], "Did you mean 'run'?"),
        (["run"], "run needs FILE"),
        (["run", "pipeline.yaml", "extra"], "does not expect 'extra'"),
        (["run", "pipeline.yaml", "--drian"], "Did you mean --drain?"),
        (["run", "pipeline.yaml", "--drain=no"], "takes no value"),
        (["run", "pipeline.yaml", "--threads"], "needs a value"),
        (["run", "pipeline.yaml", "--threads", "0"], "whole number from 1"),
        (["run", "pipeline.yaml", "--memory", "lots"], "a size"),
        (["run", "pipeline.yaml", "--mode", "fast"], "one of batch, streaming"),
        (["run", "pipeline.yaml", "--param", "x"], "NAME=VALUE"),
        (["run", "absent.yaml"], "absent.yaml"),
        (["run", "pipeline"], "Did you mean pipeline.yaml?"),
        (["init", "a.csv", "b.csv"], "a pattern in quotes"),
        (["rejects", "pipeline.yaml", "--replay", "--purge"], "not both"),
        (["reset", "pipeline.yaml"], "--yes"),
    ],
)
def test_wrong_usage_exits_2(project, arguments, part):
    project.pipeline(DOUBLE)
    result = project.weir(*arguments, status=2)
    assert part in result.stderr
    assert result.stdout == ""


def test_a_server_gets_a_moment_to_start(project):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        started = time.monotonic()
        refusal = project.weir("list", "--server", "{}:{}".format(*silent.getsockname()), status=1)
    assert time.monotonic() - started > 0.9
    assert "Is `weir serve` running there?" in refusal.stderr


def test_help_and_version(project):
    assert re.fullmatch(r"weir \d+\.\d+\.\d+\n", project.weir("--version").stdout)
    assert "  preview " in project.weir("--help").stdout
    assert project.weir("run", "-h").stdout == project.weir("help", "run").stdout


def test_run_status_rejects_and_reset(project):
    project.pipeline(DOUBLE)
    project.write("in.ndjson", [{"n": 1}, {"n": "x"}, {"n": 3}])
    assert project.status()["checkpoint"] == 0

    summary = project.run().stderr.splitlines()[-1]
    assert "3 in, 2 out, 1 rejected" in summary
    assert "weir rejects pipeline.yaml" in summary
    assert "nothing new" in project.run().stderr
    status = project.status()
    assert [status[key] for key in ("name", "checkpoint", "records_in", "rejects")] == [
        "pipeline",
        1,
        3,
        1,
    ]
    assert [reject["raw"] for reject in project.rejects()] == ['{"n": "x"}']

    project.pipeline(DOUBLE.replace("cast", "try_cast"))
    project.weir("rejects", "pipeline.yaml", "--replay")
    assert [row["twice"] for row in project.records("out.ndjson")] == [2, 6, None]
    assert project.rejects() == []

    project.append("in.ndjson", "not json\n")
    project.run()
    assert "deleted: 1" in project.weir("rejects", "pipeline.yaml", "--purge").stderr
    assert project.rejects() == []

    assert "not confirmed" in on_terminal(project, "reset", "pipeline.yaml", typed=b"n\n")
    assert "nothing new" in project.run().stderr
    on_terminal(project, "reset", "pipeline.yaml", typed=b"y\n")
    assert "4 in" in project.run().stderr


def test_the_data_folder_comes_from_the_flag_then_the_environment(project):
    project.pipeline(DOUBLE.replace("{file: {path: out.ndjson}}", "stdout"))
    project.write("in.ndjson", [{"n": 1}])
    assert project.run("--data-dir", "flag", env={"WEIR_DATA_DIR": "env"}).records()
    assert not (project / "env").exists()
    assert project.run(env={"WEIR_DATA_DIR": "env"}).records()
    assert not project.run(env={"WEIR_DATA_DIR": "flag"}).records()
    assert not (project / ".weir").exists()


@pytest.mark.threaded
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_gracefully(project, how):
    project.pipeline(DOUBLE)
    project.write("in.ndjson", [{"n": 1}])
    process = project.start("--mode", "streaming")
    process.wait_for(lambda: project.records("out.ndjson"))
    assert "1 in, 1 out" in process.stop(0, how).stderr.splitlines()[-1]
    assert "nothing new" in project.run().stderr


def test_progress_shows_on_a_terminal(project):
    project.pipeline(DOUBLE)
    project.write("in.ndjson", [{"n": 1}])
    ours, theirs = pty.openpty()
    command = [WEIR, "run", "pipeline.yaml", "--mode", "streaming"]
    env = {**project.env, "TERM": "xterm"}
    with subprocess.Popen(command, cwd=project.path, env=env, stderr=theirs) as process:
        os.close(theirs)
        try:
            shown = b""
            while not re.search(rb"\r\w+: 1 in \(\d+/s\), 1 out", shown):
                shown += os.read(ours, 4096)
        finally:
            process.terminate()
    os.close(ours)
    assert process.returncode == 0


def test_colour_is_for_terminals_that_want_it(project):
    assert "\x1b[" in on_terminal(project, "rnu")
    assert "\x1b" not in on_terminal(project, "rnu", NO_COLOR="1")
    assert "\x1b" not in project.weir("rnu", status=2).stderr


def test_logs_as_json(project):
    project.pipeline(DOUBLE)
    project.write("in.ndjson", [{"n": 1}, {"n": "x"}])
    project.write("log.ndjson", project.run("--log-format", "json").stderr)
    assert "2 in, 1 out" in project.records("log.ndjson")[-1]["message"]


@pytest.mark.threaded
def test_a_run_serves_metrics_on_request(project):
    project.pipeline(DOUBLE)
    project.write("in.ndjson", [{"n": 1}, {"n": 2}])
    process = project.start("--mode", "streaming", "--metrics", "127.0.0.1:0")
    url = process.wait_for_log(r"metrics are at (\S+)\n")[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    process.wait_for(lambda: re.search(rb"records_in\w*{.*} 2\n", opener.open(url).read()))
    process.stop()


def test_state_left_by_another_mode_can_be_worked_on(project):
    project.pipeline("""
        origins: [{file: {path: in.ndjson}}]
        processors: [{window: {size: 1m, time: ts}}]
        destinations: [stdout]
    """)
    project.write("in.ndjson", [{"ts": 0}, {"ts": "never"}])
    assert "streaming" in project.refused()
    project.weir("check", "pipeline.yaml", "--mode", "streaming")
    project.run("--mode", "streaming", "--drain")
    assert project.status()["records_in"] == 2
    project.weir("rejects", "pipeline.yaml", "--replay")
    assert len(project.rejects()) == 1
    project.weir("reset", "pipeline.yaml", "--yes")
