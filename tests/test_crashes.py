"""Exactly once, wherever the process is killed; and state that cannot be trusted is refused."""

import random
import shutil
import signal
import time
from collections import Counter

import pytest

from support import SANITIZED, repeats
from support.workload import TOTALS, Workload

KILLED = -signal.SIGKILL


def prepared(project, later):
    work = Workload(project.fresh())
    if later:
        work.add(3)
        work.run()
    work.add(4, large=True)
    return work


def fault_points(project, later):
    work = prepared(project, later)
    work.run(env={"WEIR_FAULT_TRACE": str(work.project / "trace")})
    arrivals = Counter()
    for name in work.project.read("trace").split():
        arrivals[name] += 1
        yield name, arrivals[name]


@pytest.mark.parametrize("later", [False, True])
def test_killed_at_every_fault_point_twice(project, later):
    points = list(fault_points(project, later))
    assert {"seal.after_commit", "file.renamed", "file.tagged"} <= {name for name, _ in points}
    sealed_from = points.index(("seal.after_commit", 1))
    for index, (name, arrival) in list(enumerate(points))[:: 4 if SANITIZED else 1]:
        print(name, arrival)
        work = prepared(project, later)
        work.run(env={"WEIR_FAULT": f"{name}:{arrival}"}, status=KILLED)
        # Once a checkpoint is sealed, its input is no longer needed.
        if index >= sealed_from and index % 3 == 1:
            shutil.rmtree(work.project / "in")
        elif index >= sealed_from and index % 3 == 2:
            work.project.write("in/a.ndjson", "")
            work.add(2)
        work.run(env={"WEIR_FAULT": name}, status=(0, KILLED))
        work.run()
        work.check()


@pytest.mark.parametrize("kills", [200, pytest.param(3000, marks=pytest.mark.soak)])
def test_random_kills(project, kills):
    dice, work, killed = random.Random(1), Workload(project, batch_size=8), 0
    work.add(2)
    started = time.monotonic()
    work.run()
    span = time.monotonic() - started
    while killed < repeats(kills):
        work.add(1)
        process = project.start(*work.flags)
        time.sleep(dice.random() * min(span, 0.04))  # Chooses the moment; any moment must do.
        if process.kill().returncode == KILLED:
            killed += 1
        else:
            span /= 2
    work.run()
    work.check()


def test_deleted_state_is_refused_until_a_reset(project):
    work = Workload(project)
    work.add(3)
    work.run()
    shutil.rmtree(project / "disk/state")
    assert "weir reset" in work.run(status=1).stderr
    work.check_output()
    project.weir("reset", "pipeline.yaml", "--yes", *work.flags[:2])
    work.run()
    assert project.records("disk/out/all.ndjson") == work.rows * 2
    assert project.records("disk/parts/1.ndjson") == work.rows


def back_up(work, folder="backup", **options):
    return work.project.weir("backup", "pipeline.yaml", folder, *work.flags[:2], **options)


def restore(project):
    shutil.rmtree(project / "disk/state")
    shutil.copytree(project / "backup", project / "disk/state")


def test_a_backup_older_than_the_destinations_is_refused(project):
    work = Workload(project)
    assert "no state" in back_up(work, status=1).stderr
    work.add(3)
    work.run()
    back_up(work)
    assert "already exists" in back_up(work, status=2).stderr
    work.add(3)
    work.run()
    restore(project)
    assert "restored from a backup" in work.run(status=1).stderr
    work.check_output()


def test_a_backup_taken_in_mid_checkpoint_carries_on(project):
    work = Workload(project)
    work.add(4, large=True)
    process = project.start(*work.flags, env={"WEIR_FAULT": "deliver.before:2=freeze"})
    with open(f"/proc/{process.pid}/stat", "rb", buffering=0) as stat:
        process.wait_for(lambda: stat.seek(0) == 0 and b") T " in stat.read())
    assert "checkpoint 1" in back_up(work).stderr
    process.kill()
    restore(project)
    work.add(2)
    work.run()
    work.check()


def test_backups_of_a_busy_pipeline_each_restore_to_the_full_result(project):
    project.pipeline(
        mode="streaming",
        interval="1ms",
        origins=[{"file": {"path": "in.ndjson", "max_batch_size": 4}}],
        processors=[TOTALS],
        destinations=[{"file": {"path": "live/totals.ndjson"}}],
    )
    project.write("in.ndjson", [{"k": 0, "n": 1}])
    process = project.start()
    process.wait_for(lambda: project.records("live/totals.ndjson"))
    for number in range(5):
        project.append("in.ndjson", [{"k": 0, "n": 1}] * 20)
        project.weir("backup", "pipeline.yaml", f"backup{number}")
    process.stop()
    project.append("in.ndjson", [{"k": 0, "n": 1}])
    for number in range(5):
        shutil.rmtree(project / "live")  # The destination goes back too.
        project.run("--drain", "--data-dir", f"backup{number}")
        assert project.records("live/totals.ndjson") == [{"k": 0, "total": 102}]


def test_a_damaged_spool_is_named_and_not_delivered(project):
    work = Workload(project)
    work.add(4, large=True)
    work.run(env={"WEIR_FAULT": "seal.after_commit"}, status=KILLED)
    for spool in (project / "disk/state").rglob("spool-*"):
        spool.write_bytes(spool.read_bytes().replace(b"xx", b"xy", 1))
    message = work.run(status=1).stderr
    assert "spool-1-" in message and "damaged" in message
    assert not (project / "disk/out/all.ndjson").exists()


def test_a_damaged_store_is_named(project):
    work = Workload(project)
    work.add(3)
    work.run()
    (store,) = (project / "disk/state").rglob("*.db")
    whole = store.read_bytes()
    assert b"in/a.ndjson" in whole
    for damaged in (whole.replace(b"in/a.ndjson", b"in/b.ndjson"), b"?" * len(whole)):
        store.write_bytes(damaged)
        message = work.run(status=1).stderr
        assert store.name in message and "damaged" in message
    work.check_output()
