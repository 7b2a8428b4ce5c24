"""What the benchmark's jobs share: input, timed runs of Weir, and the rows of the table.

A job is a function in a module of jobs/, marked with `@job`. It takes a `Bench` and yields a
`Figure` for each row. It must compare results before it yields a time.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
THREADS = 2
STARTED: set[str] = set()  # Services.


class Skipped(Exception):
    """The job needs something that is not installed."""


@dataclass
class Figure:
    name: str
    value: float
    unit: str = "×"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""
    seconds: dict[str, float] | None = None  # By contender, for the chart.

    @property
    def met(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )


@dataclass
class Usage:
    seconds: float
    cpu_seconds: float
    peak_mib: float


@dataclass
class Bench:
    weir: Path
    cache: Path  # Input, kept from run to run.
    folder: Path  # The job's own, empty at its start.
    events: int
    rounds: int

    def cached(self, name: str, make: Callable[[Path], object]) -> Path:
        """The input file `name`, made on first use, and read once so that it is in memory."""
        path = self.cache / name
        if not path.exists():
            print(f"making {path}", file=sys.stderr)
            aside = path.with_name(f"{os.getpid()}-{name}")
            make(aside)
            aside.rename(path)
            os.sync()
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass
        return path

    def input(self, shape: str = "regular", events: int | None = None) -> Path:
        """Web events: `regular`, `ragged` or `csv`."""
        count = events or self.events

        def make(path: Path) -> None:
            script = Path(__file__).with_name("make_events.py")
            with path.open("wb") as out:
                command = [sys.executable, str(script), str(count), "--shape", shape]
                subprocess.run(command, stdout=out, check=True)

        return self.cached(f"{shape}-{count}.{'csv' if shape == 'csv' else 'ndjson'}", make)

    def pipeline(self, definition: dict[str, Any], name: str = "weir") -> Path:
        """Writes a pipeline into an emptied folder, so that it starts with no state or output."""
        folder = self.folder / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "pipeline.json").write_text(json.dumps(definition, default=os.fspath))
        return folder / "pipeline.json"

    def run(self, pipeline: Path, *flags: str, threads: int = THREADS) -> Usage:
        """Times `weir run` as a whole process."""
        report = self.folder / "usage"
        # A child of this process would start with its peak memory. GNU time's child does not.
        command = ["time", "-f", "%U %S %M", "-o", str(report), str(self.weir), "run"]
        command += [str(pipeline), "--threads", str(threads), *flags]
        os.sync()  # Or Weir's first sync would also wait for the removal of the last round's files.
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(f"weir failed:\n{done.stderr}")
        user, system, peak_kib = map(float, report.read_text().split())
        return Usage(seconds, user + system, peak_kib / 1024)

    def race(
        self,
        name: str,
        contenders: dict[str, Callable[[], float]],
        check: Callable[[], object],
        at_least: float | None = None,
    ) -> Figure:
        """How many times as fast the first of two contenders is: the median over the rounds.

        Each gives its seconds. They run once untimed, and then `check` compares their results.
        """
        for contender in contenders.values():
            contender()
        check()
        rounds = [[run() for run in contenders.values()] for _ in range(self.rounds)]
        seconds = {who: statistics.median(times) for who, times in zip(contenders, zip(*rounds))}
        detail = ", ".join(f"{who} {median:.3f} s" for who, median in seconds.items())
        ratio = statistics.median(theirs / ours for ours, theirs in rounds)
        return Figure(name, ratio, at_least=at_least, detail=detail, seconds=seconds)


def start_service(name: str) -> str:
    """Gives the address of postgres, kafka or opensearch. It runs until the job ends."""
    command = [str(ROOT / "scripts/service"), "start", name]
    started = subprocess.run(command, capture_output=True, text=True, check=False)
    if started.returncode:
        raise Skipped(f"{name} did not start; try scripts/service start {name}")
    STARTED.add(name)
    return started.stdout.split()[-1]


def stop_services() -> None:
    """They are left running if they are shared, as WEIR_SERVICE_DIR says."""
    while STARTED and "WEIR_SERVICE_DIR" not in os.environ:
        subprocess.run([ROOT / "scripts/service", "stop", STARTED.pop()], check=False)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


Job = Callable[[Bench], Iterator[Figure]]
JOBS: dict[str, Job] = {}


def job(function: Job) -> Job:
    JOBS[function.__name__] = function
    return function
