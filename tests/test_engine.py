"""The engine's own rules: edits, replays, resets, failure classes and the lock."""

import shutil

import pytest

SOURCE = [{"file": {"path": "in.jsonl"}}]
TOTALS = {"aggregate": {"by": ["k"], "compute": {"total": "sum(v)"}}}


def define(project, *processors, path="out.jsonl", **keys):
    project.pipeline(
        origins=SOURCE, processors=list(processors), destinations=[{"file": {"path": path}}], **keys
    )


def test_an_edit_that_spoils_state_is_refused_until_a_reset(project):
    project.write("in.jsonl", [{"k": "a", "v": 1}, {"k": "b", "v": 5}])
    define(project, {"filter": "v > 0"}, TOTALS)
    project.run()
    define(project, {"filter": "v > 0"}, TOTALS, retries=3, interval="5s")
    project.run()
    define(project, {"filter": "v > 1"}, TOTALS)
    message = project.refused()
    assert 'stage "filter" has changed' in message and "weir reset" in message
    project.weir("reset", "pipeline.yaml", "--yes")
    project.run()
    assert project.records("out.jsonl") == [{"k": "b", "total": 5}]
    assert project.status()["checkpoint"] == 2


def test_a_replay_after_a_fix_reaches_only_the_branch_that_lost_the_record(project):
    def write(expression):
        project.pipeline(
            origins=SOURCE,
            processors=[{"set": {"v": expression}}, TOTALS],
            destinations=[
                {"file": {"path": "totals.jsonl"}},
                {"from": "file", "file": {"path": "all.jsonl"}},
            ],
        )

    project.write("in.jsonl", '{"k":"a","v":"1"}\n{"k":"a","v":"2 kg"}\n{oops\n')
    write("cast(v as integer)")
    project.run()
    assert sorted(reject["stage"] for reject in project.rejects()) == ["file", "set"]
    write("cast(replace(v, ' kg', '') as integer)")
    project.weir("rejects", "pipeline.yaml", "--replay")
    assert project.records("totals.jsonl") == [{"k": "a", "total": 3}]
    assert len(project.records("all.jsonl")) == 2
    [left] = project.rejects()
    assert left["raw"] == "{oops" and left["position"].endswith("in.jsonl:3")
    project.run()
    project.weir("rejects", "pipeline.yaml", "--purge")
    assert project.rejects() == [] and project.status()["rejects"] == 0


@pytest.mark.parametrize("keeper", [{"filter": "v > 1"}, {"window": {"size": "1h", "time": "v"}}])
def test_a_first_batch_fails_only_if_every_exploded_record_is_rejected(project, keeper):
    cast = {"set": {"v": "cast(v as integer)"}}
    define(project, {"explode": "v"}, cast, keeper, mode="streaming")
    project.write("in.jsonl", [{"v": ["x", "y"]}])
    assert "every record" in project.run("--drain", status=1).stderr
    project.write("in.jsonl", [{"v": ["x", "y", "1"]}])
    project.run("--drain")
    assert len(project.rejects()) == 2


def test_rejects_can_stop_a_checkpoint(project):
    project.write("in.jsonl", "{a\n{b\n")
    define(project)
    assert "every record of the first batch" in project.run(status=1).stderr
    project.write("in.jsonl", '{"n":1}\n{b\n')
    define(project, on_reject="stop")
    assert "in.jsonl:2" in project.run(status=1).stderr
    assert project.records("out.jsonl") == [] and project.status()["checkpoint"] == 0


def test_a_sealed_checkpoint_goes_where_it_was_meant_to(project):
    project.write("in.jsonl", [{"n": 1}])
    define(project, path="old.jsonl")
    project.run(env={"WEIR_FAULT": "seal.after_commit"}, status=-9)
    project.append("in.jsonl", [{"n": 2}])
    define(project, path="new.csv")
    project.run()
    assert project.records("old.jsonl") == [{"n": 1}]
    assert project.read("new.csv").split() == ["n", "2"]


def test_a_moved_folder_goes_on(project):
    project.write("in.jsonl", [{"k": "a", "v": 1}])
    define(project, TOTALS)
    project.run()
    moved = project.fresh()
    for name in [
        "in.jsonl",
        "pipeline.yaml",
        "out.jsonl",
        *[p.name for p in project.path.glob(".*")],
    ]:
        shutil.move(project / name, moved / name)
    moved.append("in.jsonl", [{"k": "a", "v": 2}])
    moved.run()
    assert moved.records("out.jsonl") == [{"k": "a", "total": 3}]


def test_temporary_failures_end_at_the_tenth_in_a_row(project):
    project.write("in.jsonl", [{"n": 1}])
    define(project, retry_delay="0ms")
    project.run(env={"WEIR_FAULT": "deliver.before:1+=temporary"}, status=1)
    status = project.status()
    assert (status["state"], status["failures"], status["last_error"]["class"]) == (
        "failed",
        10,
        "temporary",
    )
    nine = ",".join(f"deliver.before:{n}=temporary" for n in range(1, 10))
    project.run(env={"WEIR_FAULT": nine})
    assert project.records("out.jsonl") == [{"n": 1}]
    assert (project.status()["failures"], project.status()["last_error"]) == (0, None)


@pytest.mark.threaded
def test_a_batch_that_is_too_large_is_run_in_smaller_ones(project):
    rows = [{"n": n} for n in range(40000)]
    project.write("in.jsonl", rows)
    define(project)
    project.run("--threads", "3", env={"WEIR_FAULT": "run.read:1=adjust,run.read:2=adjust"})
    assert project.records("out.jsonl") == rows
    status = project.status()
    assert (status["reduced_batch_size"], status["checkpoint"]) == (10000, 4)

    project.append("in.jsonl", rows)
    define(project, {"sort": {"by": "n desc"}})
    assert (
        "would change the result"
        in project.run(env={"WEIR_FAULT": "run.read=adjust"}, status=1).stderr
    )


def test_one_process_owns_a_pipeline(project):
    project.write("in.jsonl", [{"n": 1}])
    define(project, mode="streaming")
    first = project.start()
    first.wait_for(lambda: project.records("out.jsonl"))
    assert "already running" in project.run(status=1).stderr
    assert project.status()["state"] == "running"
    first.stop()
    assert project.status()["state"] == "stopped"


def test_state_in_a_newer_format_is_refused(project):
    project.write("in.jsonl", [{"n": 1}])
    define(project)
    project.run()
    project.sql(".weir/pipelines/pipeline/state.db", "pragma user_version = 99")
    assert "format 99, which is newer" in project.run(status=1).stderr


def test_a_field_that_no_record_has_gets_a_warning(project):
    project.write("in.jsonl", [{"status": 200}])
    define(project, {"filter": "stauts = 200"})
    assert 'did you mean "status"' in project.run().stderr
