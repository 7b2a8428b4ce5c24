"""The file and stdout destinations."""

import contextlib
import os
import re
import sqlite3

import pytest

KILLED = -9


def write_to(project, path, processors=(), file="pipeline.yaml", origin=None, **options):
    project.pipeline(
        origins=[{"file": {"path": "in.ndjson", **(origin or {})}}],
        **({"processors": list(processors)} if processors else {}),
        destinations=[{"file": {"path": path, **options}}],
        retries=2,
        retry_delay="1ms",
        file=file,
    )


def feed(project, *records, **options):
    project.append("in.ndjson", records)
    return project.run(**options)


def test_csv_gains_columns_as_one_run_would_have_had_them(project):
    write_to(project, "out.csv")
    feed(project, {"a": 1, "=b": 'say "x",\ny'})
    feed(project, {"=b": "=1+1", "a": -2})
    feed(project, {"c": 3})
    assert project.read("out.csv") == 'a,\'=b,c\n1,"say ""x"",\ny",\n-2,\'=1+1,\n,,3\n'


def test_csv_follows_the_header_of_an_existing_file(project):
    project.write("out.tsv", "b\ta\r\n1\t2")
    write_to(project, "out.tsv")
    feed(project, {"a": 4, "b": 3})
    assert project.read("out.tsv") == "b\ta\r\n1\t2\n3\t4\n"
    write_to(project, "out.tsv", columns=["a"])
    assert "column 1" in feed(project, {"a": 5}, status=1).stderr


def test_a_file_for_each_checkpoint(project):
    write_to(project, "out/{checkpoint}.csv", columns=["a"])
    feed(project, {"a": 1, "b": 0})
    feed(project, {"a": 2})
    assert [project.read(f"out/{n}.csv") for n in (1, 2)] == ["a\n1\n", "a\n2\n"]


def test_a_snapshot_holds_the_current_rows_and_keeps_its_permissions(project):
    write_to(project, "out.csv", [{"latest": {"by": ["k"], "sort": "t"}}, {"filter": "t < 5"}])
    feed(project, {"k": "b", "t": 1}, {"k": "a", "t": 1})
    (project / "out.csv").chmod(0o600)
    feed(project, {"k": "b", "t": 2})
    assert project.read("out.csv") == "k,t\na,1\nb,2\n"
    feed(project, {"k": "a", "t": 9}, {"k": "b", "t": 9})
    assert project.read("out.csv") == "k,t\n"
    assert (project / "out.csv").stat().st_mode & 0o777 == 0o600


def test_a_snapshot_of_an_untracked_origin_is_its_last_batch(project):
    write_to(project, "out.ndjson", mode="snapshot", origin={"track_offsets": False})
    feed(project, {"a": 1})
    project.write("in.ndjson", [{"a": 2}])
    project.run()
    assert project.records("out.ndjson") == [{"a": 2}]


def test_one_pipeline_owns_an_output_file(project):
    write_to(project, "out.ndjson")
    feed(project, {"a": 1})
    write_to(project, "out.ndjson", file="other.yaml")
    assert 'belongs to the pipeline "pipeline"' in project.run(file="other.yaml", status=1).stderr
    assert project.records("out.ndjson") == [{"a": 1}]


@pytest.mark.parametrize(
    "path, options, words",
    [
        ("out.parquet", {}, "does not write"),
        ("{day}.csv", {}, "{day}"),
        ("out.ndjson", {"columns": ["a"]}, "is for CSV"),
    ],
)
def test_what_cannot_be_written_is_refused(project, path, options, words):
    write_to(project, path, **options)
    assert words in project.refused()


def test_an_unwritable_destination_moves_no_offset(project):
    project.write("out", "a file where a folder should be")
    write_to(project, "out/x.ndjson")
    assert "out" in feed(project, {"a": 1}, status=1).stderr
    assert project.status()["checkpoint"] == 0
    os.unlink(project / "out")
    project.run()
    assert project.records("out/x.ndjson") == [{"a": 1}]


def test_a_sealed_append_never_overwrites_what_someone_else_added(project):
    write_to(project, "out.ndjson")
    feed(project, {"a": 1})
    feed(project, {"a": 2}, env={"WEIR_FAULT": "seal.after_commit"}, status=KILLED)
    project.append("out.ndjson", [{"theirs": 1}])
    assert "something else changed" in project.run(status=1).stderr
    os.rename(project / "out.ndjson", project / "old.ndjson")
    project.run()
    assert project.records("old.ndjson") == [{"a": 1}, {"theirs": 1}]
    assert project.records("out.ndjson") == [{"a": 2}]


def test_wider_rows_for_a_file_that_was_emptied_meanwhile_survive_a_crash(project):
    write_to(project, "out.csv")
    feed(project, {"a": 0})
    records = [{"a": n, "b": "x" * 1000} for n in range(1000)]
    feed(project, *records, env={"WEIR_FAULT": "seal.after_commit"}, status=KILLED)
    project.write("out.csv", "")
    project.run(env={"WEIR_FAULT": "file.frame_written"}, status=KILLED)
    project.run()
    lines = project.read("out.csv").splitlines()
    assert [line.split(",")[0] for line in lines] == ["a", *map(str, range(1000))]


def test_stdout_prints_a_csv_header_once(project):
    project.write("in.ndjson", [{"a": 1}, {"a": 2}])
    project.pipeline(
        origins=[{"file": {"path": "in.ndjson", "max_batch_size": 1}}],
        destinations=[{"stdout": {"format": "csv"}}],
    )
    assert project.run("--drain").stdout == "a\n1\n2\n"


def test_a_deleted_snapshot_is_written_again(project):
    write_to(project, "out.csv", [{"latest": {"by": ["k"], "sort": "t"}}])
    feed(project, {"k": "a", "t": 1})
    (project / "out.csv").unlink()
    assert "written again" in project.run().stderr
    assert project.read("out.csv") == "k,t\na,1\n"
    assert "nothing new" in project.run().stderr


@pytest.mark.parametrize("path", ["out.ndjson", "out.csv"])
def test_a_first_snapshot_is_written_again_when_a_key_comes_out_of_order(project, path):
    """By then the rows before it are in the spool."""
    rows = [(n, n, "x" * 100) for n in range(9000)]
    with contextlib.closing(sqlite3.connect(project / "in.db")) as db, db:
        db.execute("create table t(k integer primary key, changed integer, text)")
        db.executemany("insert into t values (?, ?, ?)", rows)
        db.execute("update t set changed = 9000 where k = 7")
    origin = {"sqlite": {"path": "in.db", "table": "t", "offset": "changed", "key": ["k"]}}
    project.pipeline(origins=[origin], destinations=[{"file": {"path": path}}])
    project.run()
    keys = re.findall(r'^(?:{"k":)?(\d+),', project.read(path), re.MULTILINE)
    assert keys == [str(n) for n in range(9000)]
