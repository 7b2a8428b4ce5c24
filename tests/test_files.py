"""The file origin: what is new, which file is which, and both modes."""

import gzip
import os
import shutil
import signal
import subprocess

import pytest

from support import SANITIZED, require_tool


def rows(start, end):
    return [{"n": n} for n in range(start, end)]


def copy(project, path="in/*", settings=None, **options):
    project.pipeline(
        origins=[{"file": {"path": path, **options}}],
        destinations=[{"file": {"path": "out.ndjson"}}],
        **(settings or {}),
    )


def seen(project, *flags):
    project.run(*flags)
    return project.records("out.ndjson")


STREAMING = {"mode": "streaming", "interval": "10ms"}


def test_files_with_one_modification_time_and_a_batch_that_ends_between_them(project):
    for n in range(3):
        os.utime(project.write(f"in/{n}.ndjson", rows(n, n + 1)), (1e9, 1e9))
    copy(project, max_batch_size=2)
    assert seen(project) == rows(0, 2)
    assert project.status()["lag"] == len('{"n": 2}\n')
    assert seen(project) == rows(0, 3)
    assert project.status()["lag"] == 0


def test_a_batch_run_says_when_it_leaves_input_unread(project):
    project.write("in/a.ndjson", rows(0, 7))
    copy(project, max_batch_size=2)
    assert "stopped at `max_batch_size`" in project.run().stderr
    assert "max_batch_size" not in project.run("--drain").stderr
    project.append("in/a.ndjson", rows(7, 8))
    assert "max_batch_size" not in project.run().stderr


def test_a_file_with_an_old_date_is_read(project):
    project.write("in/b.ndjson", rows(0, 1))
    copy(project)
    project.run()
    os.utime(project.write("old.ndjson", rows(1, 2)), (1e9, 1e9))
    os.rename(project / "old.ndjson", project / "in/a.ndjson")
    assert seen(project) == rows(0, 2)


@pytest.mark.parametrize("count", [2, 10, 20])
def test_a_truncated_file_is_read_from_its_start(project, count):
    project.write("in/a.ndjson", rows(10, 20))
    copy(project)
    project.run()
    project.write("in/a.ndjson", rows(20, 20 + count))
    assert "truncated" in project.run().stderr
    assert seen(project) == rows(10, 20 + count)
    assert project.rejects() == []


@pytest.mark.parametrize("pattern", ["in/app.log*", "in/app.log"])
@pytest.mark.parametrize("how", ["rename", "copytruncate", "gzip", "zstd"])
def test_rotation_keeps_the_last_lines_even_outside_the_pattern(project, pattern, how):
    log = project.write("in/app.log", rows(0, 3))
    copy(project, pattern)
    project.run()
    project.append(log, rows(3, 5))
    if how == "rename":
        os.rename(log, f"{log}.1")
    elif how == "copytruncate":
        shutil.copy(log, f"{log}.1")
    elif how == "gzip":
        project.write(f"{log}.1.gz", gzip.compress(log.read_bytes()))
        log.unlink()
    else:
        subprocess.run([require_tool("zstd"), "-q", "--rm", log, "-o", f"{log}.1.zst"], check=True)
    project.write(log, rows(5, 6))
    assert seen(project) == rows(0, 6)
    assert "nothing new" in project.run().stderr


def test_a_copy_made_before_the_original_goes_is_not_read_twice(project):
    log = project.write("in/app.log", rows(0, 3000))
    copy(project)
    project.run()
    packed = gzip.compress(log.read_bytes())
    project.write("in/app.log.gz", packed[: len(packed) // 2])
    assert seen(project) == rows(0, 3000)
    project.write("in/app.log.gz", packed)
    assert seen(project) == rows(0, 3000)
    log.unlink()
    assert seen(project) == rows(0, 3000)
    project.append("in/app.log.gz", gzip.compress(b'{"n": 3000}\n'))
    assert seen(project) == rows(0, 3001)


def test_files_that_start_alike_are_each_read(project):
    copy(project)
    project.write("in/a.ndjson", rows(0, 1000))
    project.run()
    project.write("in/b.ndjson", rows(0, 1001))
    assert seen(project) == rows(0, 1000) + rows(0, 1001)


def test_a_new_file_on_a_reused_inode_is_read_whole(project):
    copy(project)
    project.write("in/a.csv", "n\n1\n")
    project.run()
    # Renaming and rewriting gives a new file the old inode on any file system.
    os.rename(project / "in/a.csv", project / "in/b.csv")
    project.write("in/b.csv", "n\n2\n3\n")
    assert seen(project) == rows(1, 4)


def test_a_file_saved_anew_with_more_lines_gives_only_those(project):
    copy(project)
    project.write("in/a.csv", "n;m\n1;2\n")
    project.run()
    os.rename(project.write("saved", "n;m\n1;2\n3;4,x\n"), project / "in/a.csv")
    assert seen(project) == [{"n": 1, "m": 2}, {"n": 3, "m": "4,x"}]


def test_a_folder_that_goes_and_comes_back_is_not_read_again(project):
    copy(project, "*/data/*")
    project.write("a/data/1.ndjson", rows(0, 2))
    project.run()
    os.rename(project / "a", project / ".away")
    project.write("b/data/1.ndjson", rows(2, 3))
    project.run()
    os.rename(project / ".away", project / "a")
    assert seen(project) == rows(0, 3)


def test_input_that_vanishes_unread_is_reported(project):
    project.write("in/a.ndjson", rows(0, 5))
    project.write("in/b.ndjson", rows(5, 6))
    copy(project, max_batch_size=2)
    project.run()
    shutil.rmtree(project / "in")
    project.run()
    project.run()
    losses = project.rejects()
    assert [loss["position"] for loss in losses] == ["in/a.ndjson", "in/b.ndjson"]
    assert "27 B unread" in losses[0]["reason"]


def test_half_a_line_waits_and_a_whole_one_counts(project):
    project.write("in/a.ndjson", '{"n": 0}\n{"n"')
    copy(project)
    assert "waits" in project.run().stderr
    project.append("in/a.ndjson", ": 1}")
    assert seen(project) == rows(0, 2)
    project.append("in/a.ndjson", '\n{"n": 2}\nbad\n')
    assert seen(project) == rows(0, 3)
    assert [reject["position"] for reject in project.rejects()] == ["in/a.ndjson:4"]


def test_a_last_line_of_text_is_not_followed_by_an_empty_one(project):
    project.write("in/a.txt", "one")
    copy(project)
    project.run()
    project.append("in/a.txt", "\ntwo\n")
    assert seen(project) == [{"line": "one"}, {"line": "two"}]


def test_a_newline_in_quotes_with_batches_of_one(project):
    project.write("in/a.csv", 'n,note\n1,"two\nlines"\n2,x\n')
    copy(project, max_batch_size=1)
    assert seen(project) == [{"n": 1, "note": "two\nlines"}]
    assert len(seen(project, "--drain")) == 2


def test_numbers_pass_through_as_spelt(project):
    line = '{"a":1046.8333333333335,"b":2882429806056571124}\n'
    project.write("in/a.ndjson", line)
    project.write("in/b.csv", "a,b\n1046.8333333333335,2882429806056571124\n")
    copy(project)
    project.run()
    assert project.read("out.ndjson") == line * 2


@pytest.mark.threaded
def test_bad_lines_in_a_large_file_cost_only_themselves(project):
    lines = [b'{"n": %d}\n' % n for n in range(120_000)]
    lines[70_000] = b'{"n": "\xff"}\n'
    lines[110_000] = b'{"n": "' + b"x" * 600_000 + b'"}\n'
    project.write("in/a.ndjson", b"".join(lines))
    copy(project, max_record_size="100KiB")
    expected = [row for row in rows(0, 120_000) if row["n"] not in (70_000, 110_000)]
    assert seen(project, "--threads", "4") == expected
    project.append("in/a.ndjson", "bad\n")
    project.run()
    places = [reject["position"] for reject in project.rejects()]
    assert places == [f"in/a.ndjson:{line}" for line in (70_001, 110_001, 120_001)]


def test_patterns_and_order(project):
    names = ["app.log.2", "app.log.1", "app.log", "d [1]/e/9.log", "d [1]/e/10.log", "é ü.log"]
    for n, name in reversed(list(enumerate(names))):
        project.write(f"in/{name}", rows(n, n + 1))
    project.write("in/.hidden.log", rows(99, 100))
    os.symlink(project / "in", project / "in/loop")
    os.link(project / "in/app.log", project / "in/app.log.0same")
    copy(project, "in/**/*.log*")
    assert sorted(seen(project), key=str) == rows(0, 6)
    (project / "in/app.log.0same").unlink()
    copy(project, "in/**", track_offsets=False)
    assert seen(project)[6:] == rows(0, 6)
    copy(project, "in/d [1]/e", track_offsets=False)
    assert seen(project)[12:] == rows(3, 5)


def test_its_own_output_and_state_are_not_input(project):
    project.write("data/a.ndjson", rows(0, 2))
    project.pipeline(
        origins=[{"file": {"path": "data/**"}}],
        destinations=[{"file": {"path": "data/out/{checkpoint}.ndjson"}}],
    )
    project.run("--data-dir", "data/state")
    assert "nothing new" in project.run("--data-dir", "data/state").stderr
    assert project.records("data/out/1.ndjson") == rows(0, 2)


def test_a_missing_file_fails_and_an_empty_pattern_warns(project):
    copy(project, "typo.csv")
    assert "there is no file" in project.run(status=1).stderr
    copy(project, "*.csv")
    assert "no file matches" in project.run().stderr


def test_rejects_are_replayed_with_their_file_s_header(project):
    project.write("in/a.csv", "n;m\n1;2\n3;x\n")
    copy(project, types={"m": "integer"})
    project.run()
    shutil.rmtree(project / "in")
    copy(project)
    project.weir("rejects", "pipeline.yaml", "--replay")
    assert project.records("out.ndjson") == [{"n": 1, "m": 2}, {"n": 3, "m": "x"}]


@pytest.mark.parametrize("count", [2000, pytest.param(100_000, marks=pytest.mark.soak)])
def test_many_small_files(project, count):
    for n in range(count):
        project.write(f"in/{n}.ndjson", rows(n, n + 1))
    copy(project, max_batch_size=count // 8)
    project.run("--drain", prefix=["prlimit", "--nofile=128"])
    assert project.records("out.ndjson") == rows(0, count)
    project.append("in/7.ndjson", rows(count, count + 1))
    assert seen(project)[count:] == rows(count, count + 1)


@pytest.mark.threaded
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_streaming_follows_a_file_through_rotation_and_a_stop(project, how):
    copy(project, "in/app.log", STREAMING)
    process = project.start()
    process.wait_for_log("no file matches")

    def wait_for_count(count):
        process.wait_for(lambda: len(project.records("out.ndjson")) >= count)

    log = project.write("in/app.log", '{"n": 0}\n{"n": 1}')
    wait_for_count(1)
    assert project.records("out.ndjson") == rows(0, 1)
    with log.open("a") as writer:
        os.rename(log, f"{log}.1")
        writer.write('\n{"n": 2}\n')
    wait_for_count(3)
    project.write(log, '{"n": 3}\n{"n"')
    wait_for_count(4)
    process.stop(how=how)
    project.append(log, ": 4}\n")
    process = project.start()
    wait_for_count(5)
    process.stop()
    assert project.records("out.ndjson") == rows(0, 5)
    assert project.rejects() == []


@pytest.mark.skipif(SANITIZED, reason="the leak check cannot run under strace")
def test_a_run_with_nothing_new_opens_no_input(project):
    project.write("in/a.ndjson", rows(0, 2))
    copy(project)
    project.run()
    project.run(prefix=[require_tool("strace"), "-f", "-o", "trace", "-e", "trace=openat"])
    assert "a.ndjson" not in project.read("trace")
    assert project.status()["checkpoint"] == 1


def test_standard_input_keeps_no_state(project):
    project.pipeline(origins=[{"stdin": {}}], destinations=[{"stdout": {}}])
    for data in [b"n\n0\n1", gzip.compress(b'[{"n": 0},\n {"n": 1}]')]:
        options = {"format": "csv"} if data.startswith(b"n") else {}
        project.pipeline(origins=[{"stdin": options}], destinations=[{"stdout": {}}])
        assert project.run(stdin=data).records() == rows(0, 2)
    assert project.run(stdin=b"").records() == []
    assert not (project / ".weir").exists()


def test_streaming_standard_input_shows_lines_as_they_come(project):
    project.pipeline(origins=[{"stdin": {}}], destinations=[{"stdout": {}}], **STREAMING)
    process = project.start(stdin=subprocess.PIPE, bufsize=0)
    process.popen.stdin.write(b'{"n": 0}\n{"n"')
    process.wait_for(lambda: process.stdout)
    process.popen.stdin.write(b": 1}")
    process.popen.stdin.close()
    assert process.wait().records() == rows(0, 2)


def test_standard_input_can_be_appended_to_a_file_run_after_run(project):
    project.pipeline(
        origins=[{"stdin": {"max_batch_size": 2}}], destinations=[{"file": {"path": "out.ndjson"}}]
    )
    project.run("--drain", stdin=rows(0, 5))
    project.run(stdin=rows(5, 6))
    assert project.records("out.ndjson") == rows(0, 6)


def test_a_batch_that_ends_with_a_compressed_file_leaves_no_lag(project):
    project.write("in/a.gz", gzip.compress(b'{"n": 0}\n{"n": 1}\n'))
    copy(project, max_batch_size=1)
    assert seen(project, "--drain") == rows(0, 2)
    assert project.status()["lag"] == 0
    (project / "in/a.gz").unlink()
    project.run()
    assert project.rejects() == []


def test_a_file_saved_anew_with_an_edit_is_read_again_with_a_warning(project):
    copy(project)
    project.write("in/a.csv", "n\n1\n2\n")
    project.run()
    os.rename(project.write("saved", "n\n1\n3\n"), project / "in/a.csv")
    warning = project.run().stderr
    assert "rewritten" in warning and "counted again" in warning and "`weir reset`" in warning
    assert [row["n"] for row in project.records("out.ndjson")] == [1, 2, 1, 3]
