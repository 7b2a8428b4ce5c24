"""A server at rest, and a cluster: how soon work resumes, and what a second node adds."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from frame import ROOT, Bench, Figure, job, start_service, timed

PARTITIONS = 4
RECORDS = 10_000  # For each partition.


def until(condition: Callable[[], object]) -> None:
    end = time.monotonic() + 300
    while not condition():
        if time.monotonic() > end:
            raise RuntimeError("a server made no progress")
        time.sleep(0.05)


class Node:
    def __init__(self, bench: Bench, stack: contextlib.ExitStack, name: str, *flags: str) -> None:
        log = bench.folder / f"{name}.log"
        command = [str(bench.weir), "serve", "--listen", "127.0.0.1:0", *flags]
        with log.open("w") as out:
            self.process = subprocess.Popen(
                [*command, "--data-dir", bench.folder / name], stderr=out
            )
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)
        until(lambda: "listening on" in log.read_text())
        self.url: str = re.findall(r"listening on (\S+),", log.read_text())[0]

    def call(self, method: str, path: str, body: bytes | None = None) -> Any:
        with urllib.request.urlopen(
            urllib.request.Request(self.url + path, body, method=method)
        ) as reply:
            return json.load(reply)

    def status(self) -> Any:
        return self.call("GET", "/_weir/pipelines/spin")

    def owners(self) -> set[str]:
        return {s["node"] for s in self.status()["shares"] if s["state"] in ("idle", "running")}

    def work(self, topic: str, records: int) -> None:
        """Adds records to every partition, and waits until exactly those have gone through."""
        wanted = self.status()["records_in"] + records * PARTITIONS
        for partition in range(PARTITIONS):
            self.call(
                "POST", f"/_weir/topics/{topic}/records?partition={partition}", b"{}\n" * records
            )
        until(lambda: (s := self.status())["records_in"] == s["records_out"] == wanted)


@job
def idle_server(bench: Bench) -> Iterator[Figure]:
    folder = bench.folder / "pipelines"
    folder.mkdir()
    for n in range(100):
        (folder / f"{n}.jsonl").write_text('{"k":1}\n')
        stages = {
            "origins": [{"file": {"path": f"{n}.jsonl"}}],
            "processors": [{"aggregate": {"by": ["k"], "compute": {"n": "count(*)"}}}],
            "destinations": [{"file": {"path": f"out/{n}.jsonl"}}],
        }
        (folder / f"{n}.json").write_text(json.dumps({"mode": "streaming", **stages}))
    with contextlib.ExitStack() as stack:
        node = Node(bench, stack, "idle", "--pipelines", str(folder))
        until(
            lambda: (
                sum(s["records_out"] for s in node.call("GET", "/_weir/pipelines")["pipelines"])
                == 100
            )
        )
        facts = Path(f"/proc/{node.process.pid}")

        def cpu_seconds() -> float:
            ticks = (facts / "stat").read_text().split()[13:15]
            return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

        time.sleep(2)
        before = cpu_seconds()
        time.sleep(10)
        percent = (cpu_seconds() - before) * 10
        resident_kib = int(re.findall(r"VmRSS:\s+(\d+)", (facts / "status").read_text())[0])
    yield Figure("100 idle pipelines, memory", resident_kib / 1024, " MiB", at_most=64)
    yield Figure("100 idle pipelines, processor", percent, "% of a core", at_most=1)


@job
def cluster(bench: Bench) -> Iterator[Figure]:
    brokers = start_service("kafka")
    module, name = bench.folder / "spin.wasm", f"bench{time.time_ns()}"
    compiler = ["clang", "--target=wasm32-wasi", "-O2", f"-I{ROOT}/sdk", f"{ROOT}/bench/spin.c"]
    subprocess.run([*compiler, "-o", str(module)], check=True)
    flags = ["--brokers", brokers, "--cluster", name, "--threads", "1", "--node"]
    with contextlib.ExitStack() as stack:
        first = Node(bench, stack, "a", *flags, "a")
        for topic in (name, f"{name}-out"):
            first.call("PUT", f"/_weir/topics/{topic}?partitions={PARTITIONS}")
        deploy = {"name": "spin", "input_topic": name, "output_topics": [f"{name}-out"]}
        first.call(
            "POST", "/v1/transform/deploy", json.dumps(deploy).encode() + module.read_bytes()
        )

        def join(node: str) -> Node:
            joined = Node(bench, stack, node, *flags, node)
            until(lambda: first.owners() == {"a", node})
            time.sleep(2)
            first.work(name, 1)
            return joined

        def resume_seconds(node: Node, how: int) -> float:
            node.process.send_signal(how)
            return timed(lambda: first.work(name, 1))

        # Each share has a thread of its own, so only affinity holds a node to one core.
        def confine(node: Node, core: int) -> None:
            cores = sorted(os.sched_getaffinity(0))
            for task in Path(f"/proc/{node.process.pid}/task").iterdir():
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(int(task.name), {cores[core]})

        first.work(name, 1)
        confine(first, 0)
        alone = timed(lambda: first.work(name, RECORDS))
        second = join("b")
        confine(second, -1)
        together = timed(lambda: first.work(name, RECORDS))
        graceful = resume_seconds(second, signal.SIGTERM)
        killed = resume_seconds(join("c"), signal.SIGKILL)
    detail = f"one {alone:.2f} s, two {together:.2f} s"
    yield Figure("two one-core nodes against one", alone / together, at_least=1.6, detail=detail)
    yield Figure("work resumes after a graceful stop", graceful, " s", at_most=3)
    yield Figure("work resumes after kill -9", killed, " s", at_most=15)
