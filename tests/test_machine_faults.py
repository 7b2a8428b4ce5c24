"""Power cuts, torn writes, failed syncs and full disks, on the model in support/disk.py."""

import random

import pytest

from support import repeats
from support.disk import Disk, build_layer
from support.schedule import KILLED, Schedules, workload_of
from support.workload import EmbeddedWorkload, Workload


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    return build_layer(tmp_path_factory.mktemp("layer"))


@pytest.fixture(scope="module")
def schedules(layer):
    return Schedules(layer)


@pytest.mark.parametrize("first", [0, 100])
def test_fault_schedules(schedules, first):
    for seed in range(first, first + repeats(100)):
        schedules.run(seed)


@pytest.mark.soak
@pytest.mark.parametrize("first", range(0, 10_000, 500))
def test_ten_thousand_fault_schedules(schedules, first):
    for seed in range(first, first + 500):
        schedules.run(seed)


SYNCED = {
    Workload: ["all.ndjson", ".all.ndjson.weir", "parts", "spool-", "state.db"],
    EmbeddedWorkload: ["topic.db", "rows.db"],
}


@pytest.mark.parametrize(("kind", "name"), [(k, name) for k in SYNCED for name in SYNCED[k]])
def test_the_schedules_notice_a_missing_sync(layer, kind, name):
    careless = Schedules(layer, ignores_sync=lambda its: its.startswith(name))
    with pytest.raises((AssertionError, ValueError, FileNotFoundError)):
        for seed in range(1000):
            if workload_of(seed) is kind:
                careless.run(seed)


def test_the_checks_notice_a_missing_tag(project):
    work = Workload(project)
    work.add(3)
    work.run(env={"WEIR_FAULT": "complete.before_commit"}, status=KILLED)
    tables = "select name from sqlite_master where type = 'table' and name != 'rows'"
    for (table,) in project.sql("disk/db/out.db", tables):
        project.sql("disk/db/out.db", f'delete from "{table}"')
    work.run()
    with pytest.raises(AssertionError):
        work.check()


def test_a_full_disk_is_named_and_loses_nothing(project, layer):
    work = Workload(project)
    disk = Disk(project / "disk", layer)
    work.add(3)
    disk.run(project, *work.flags)
    work.add(4, large=True)
    failed = disk.run(project, *work.flags, fault="full", at=20, status=1)
    assert "No space left" in failed.stderr or "disk" in failed.stderr
    assert project.records("disk/out/all.ndjson") == work.rows[:3]
    work.run()
    work.check()


@pytest.mark.parametrize("name", ["state.db-wal", "pipeline"])
def test_each_failed_sync_of_the_state_and_then_a_power_cut(project, layer, name):
    """SQLite reports neither a failed sync of the folder, nor one when it closes."""

    def start():
        work = Workload(project.fresh())
        work.add(3)
        return work, Disk(work.project / "disk", layer)

    work, disk = start()
    disk.run(work.project, *work.flags)
    positions = [at for at, synced in disk.syncs if synced == name]
    assert positions
    for at in positions:
        work, disk = start()
        disk.run(work.project, *work.flags, fault="sync", at=at, status=(0, 1))
        work.add(3)
        disk.run(work.project, *work.flags, env={"WEIR_FAULT": "file.tagged"}, status=KILLED)
        disk.lose_power(random.Random(at))
        disk.run(work.project, *work.flags)
        work.check()


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (Workload, ".all.ndjson.weir"),
        (Workload, "out.db-wal"),
        (EmbeddedWorkload, "topic.db-wal"),
        (EmbeddedWorkload, "rows.db-wal"),
    ],
)
def test_what_a_failed_sync_left_readable_is_not_relied_on(project, layer, kind, name):
    def start():
        work = kind(project.fresh())
        disk = Disk(work.project / "disk", layer)
        work.add(3)
        disk.run(work.project, *work.flags)
        work.add(3)
        return work, disk

    work, disk = start()
    disk.run(work.project, *work.flags)
    positions = [at for at, synced in disk.syncs if synced == name]
    assert positions
    for at in positions:
        work, disk = start()
        disk.run(work.project, *work.flags, fault="sync+kill", at=at, status=(0, 1, KILLED))
        work.add(1)
        disk.run(work.project, *work.flags, env={"WEIR_FAULT": "seal.after_commit"}, status=KILLED)
        disk.lose_power(random.Random(at))
        for file in work.files:
            disk.run(work.project, *work.flags, file=file)
        work.check()
