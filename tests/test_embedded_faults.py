"""Embedded topics and indices that are deleted, replaced or damaged under a pipeline."""

import shutil

import pytest

from support import wait_for

KINDS = ["topic", "index"]
LATEST = {"latest": {"by": ["k"], "sort": "n"}}
DATA = ("--data-dir", "server-data")


def file_into(project, kind, processors=(), **keys):
    project.pipeline(
        origins=[{"file": {"path": "in.ndjson"}}],
        processors=list(processors),
        destinations=[{kind: {kind: "out"}}],
        retry_delay="1ms",
        **keys,
    )


def reader(project, kind):
    """Gives a function that runs a pipeline which prints what is new in `out`."""
    stages = {"origins": [{kind: {kind: "out"}}], "destinations": [{"stdout": {}}]}
    file = project.pipeline(stages, "reader.yaml")
    return lambda **options: project.run(*DATA, file=file, **options)


def numbers(server, kind):
    if kind == "topic":
        return [record["n"] for record in server.weir("topic", "consume", "out").records()]
    return [hit["_source"]["n"] for hit in server.get("/out/_search").json()["hits"]["hits"]]


def delete(server, kind):
    server.delete("/_weir/topics/out" if kind == "topic" else "/out")


@pytest.mark.parametrize("kind", KINDS)
def test_a_deleted_keyed_destination_stops_the_run_until_a_reset(project, server, kind):
    file_into(project, kind, [LATEST])
    project.append("in.ndjson", [{"k": "a", "n": 1}])
    project.run(*DATA)
    delete(server, kind)
    project.append("in.ndjson", [{"k": "b", "n": 2}])
    message = project.run(*DATA, status=1).stderr
    assert f"({kind}:out), which held" in message and "weir reset" in message
    project.weir("reset", "pipeline.yaml", "--yes", *DATA)
    project.run(*DATA, env={"WEIR_FAULT": "seal.after_commit"}, status=-9)
    project.run(*DATA)
    assert numbers(server, kind) == [1, 2]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("keyed", [False, True])
def test_a_destination_replaced_under_a_running_pipeline(project, server, kind, keyed):
    file_into(project, kind, [LATEST] * keyed, mode="streaming", interval="10ms")
    project.append("in.ndjson", [{"k": "a", "n": 1}])
    reads = reader(project, kind)
    process = project.start(*DATA, env={"WEIR_FAULT_TRACE": "trace"})
    process.wait_for(lambda: (project / "trace").exists())
    process.wait_for(lambda: "complete.after_commit" in project.read("trace"))
    delete(server, kind)
    server.weir("topic", "create", "out") if kind == "topic" else server.put("/out")
    project.append("in.ndjson", [{"k": "b", "n": 2}])
    if keyed:
        assert "rows, was deleted" in process.wait(1).stderr
        assert reads().records() == []
    else:
        wait_for(lambda: numbers(server, kind) == [2])
        assert "no longer has what earlier checkpoints wrote" in process.stop().stderr


@pytest.mark.parametrize("kind", KINDS)
def test_deleted_state_is_refused_rather_than_written_twice(project, server, kind):
    file_into(project, kind)
    project.append("in.ndjson", [{"n": 1}])
    project.run(*DATA)
    shutil.rmtree(server.data_dir / "pipelines/pipeline")
    assert "with a tag that the saved state" in project.run(*DATA, status=1).stderr
    assert numbers(server, kind) == [1]


def test_a_tag_is_found_behind_an_alias_whose_write_index_has_changed(project, server):
    server.put("/first", {"aliases": {"out": {}}})
    file_into(project, "index", [LATEST])
    for n in range(3):
        project.append("in.ndjson", [{"k": n, "n": n}])
        project.run(*DATA)
        if not n:
            server.put("/second", {"aliases": {"out": {"is_write_index": True}}})
    assert numbers(server, "index") == [0, 1, 2]


def test_a_topic_that_was_made_anew_is_not_read_from_the_old_offset(project, server):
    reads = reader(project, "topic")
    server.weir("topic", "create", "out")
    server.post("/_weir/topics/out/records", [{"n": 1}])
    reads()
    delete(server, "topic")
    server.weir("topic", "create", "out")
    server.post("/_weir/topics/out/records", [{"n": 2}, {"n": 3}])
    assert "made anew" in reads(status=1).stderr
    project.weir("reset", "reader.yaml", "--yes", *DATA)
    assert reads().records() == [{"n": 2}, {"n": 3}]


@pytest.mark.parametrize("kind", KINDS)
def test_damage_is_found_by_checksum_and_named(project, kind):
    file_into(project, kind)
    project.append("in.ndjson", [{"word": "intact"}])
    project.run(*DATA)
    (file,) = (project / "server-data").glob("topics/*/*.db" if kind == "topic" else "indices/*.db")
    project.sql(file, "pragma wal_checkpoint(truncate)")
    whole = file.read_bytes()
    for damaged in (whole.replace(b"intact", b"broken"), b"?" * len(whole)):
        file.write_bytes(damaged)
        result = reader(project, kind)(status=1)
        assert f'{file.name}" is damaged' in result.stderr and not result.output
    file.write_bytes(whole)
    assert reader(project, kind)().records() == [{"word": "intact"}]


def test_an_index_of_format_1_gets_its_checksums(project):
    file_into(project, "index")
    project.append("in.ndjson", [{"n": 1}])
    project.run(*DATA)
    for change in ("alter table documents drop sum", "alter table notes drop sum"):
        project.sql("server-data/indices/out.db", change)
    project.sql("server-data/indices/out.db", "pragma user_version = 1")
    assert reader(project, "index")().records() == [{"n": 1}]
