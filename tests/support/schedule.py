"""Seeded schedules of input, faults and power cuts, on the model in disk.py."""

import contextlib
import os
import random
import re
import signal
import tempfile

from .disk import Disk
from .project import Project
from .workload import EmbeddedWorkload, Workload

KILLED = -signal.SIGKILL
STATUSES = {"kill": (0, KILLED), "sync": (0, 1), "sync+kill": (0, 1, KILLED), "full": (0, 1)}
FAULTS = ["kill", "kill", "sync", "sync+kill", "full"]
NOT_MADE_YET = re.compile(r"does not exist|no such index")
# The model decides what is durable, so a real disk would only take time.
MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


@contextlib.contextmanager
def _project():
    with tempfile.TemporaryDirectory(prefix="weir-", dir=MEMORY) as folder:
        yield Project(folder)


def workload_of(seed):
    return EmbeddedWorkload if seed % 5 == 4 else Workload


class Schedules:
    """`mutation` is for Disk."""

    def __init__(self, layer, **mutation):
        self.layer, self.mutation, self.lengths = layer, mutation, {}

    def run(self, seed):
        with _project() as project:
            self._run(project, seed)

    def _length(self, file, *case):
        """How many changes the pipeline makes when nothing fails, to spread the faults over."""
        kind, batch_size, warm, large = case
        if (file, case) not in self.lengths:
            with _project() as project:
                work, disk = kind(project, batch_size), Disk(project / "disk", self.layer)
                for _ in range(1 + warm):
                    work.add(3, large)
                    for each in work.files:
                        disk.run(project, *work.flags, file=each)
                        self.lengths[each, case] = disk.changes
        return self.lengths[file, case]

    def _run(self, project, seed):
        dice = random.Random(seed)
        kind, batch_size, warm = workload_of(seed), dice.choice([None, 4]), dice.random() < 0.6
        work, disk = kind(project, batch_size), Disk(project / "disk", self.layer, **self.mutation)

        def catch_up():
            for file in work.files:
                disk.run(project, *work.flags, file=file)

        def run_with_fault(victim, large):
            for file in work.files:
                if file == victim:
                    length = self._length(file, kind, batch_size, warm, large)
                    fault, at = dice.choice(FAULTS), int(dice.random() * 1.2 * length)
                    print(f"seed {seed}: {fault} at {at} in {file}")
                    options = {"fault": fault, "at": at, "status": STATUSES[fault]}
                    disk.run(project, *work.flags, file=file, **options)
                else:
                    result = disk.run(project, *work.flags, file=file, status=(0, 1))
                    assert not result.returncode or NOT_MADE_YET.search(result.stderr), result

        if warm:
            work.add(3)
            catch_up()
        for _ in range(dice.randint(1, 2)):
            large = dice.random() < 0.3
            work.add(3, large)
            run_with_fault(dice.choice(work.files), large)
            if dice.random() < 0.7:
                print("power cut")
                disk.lose_power(dice)
        catch_up()
        disk.lose_power(dice)
        work.check_output()  # A run that has ended has made its output durable.
        catch_up()
        work.check()
