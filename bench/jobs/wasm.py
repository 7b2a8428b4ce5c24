"""An identity transform: what the host costs, and its throughput and delay on Kafka."""

import filecmp
import os
import shutil
import statistics
import subprocess
import threading
import time
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from frame import ROOT, THREADS, Bench, Figure, Skipped, job, start_service, timed

PARTITIONS = 4
RATE = 1000
DELAY_SECONDS = 10
# librdkafka's batches are this large by default; the Java producer's are 16 KiB.
LARGE_BATCHES = ["producer.batch.size=1000000", "consumer.max.poll.records=10000"]


def identity(bench: Bench) -> Path:
    if not shutil.which("clang"):
        raise Skipped("clang is not installed")
    module = bench.folder / "identity.wasm"
    flags = ["--target=wasm32-wasi", "-O2", "-mbulk-memory", f"-I{ROOT}/sdk"]
    subprocess.run(["clang", *flags, ROOT / "bench/identity.c", "-o", module], check=True)
    return module


class Kafka:
    """A context manager, which deletes the topics that it made."""

    def __init__(self) -> None:
        self.brokers = start_service("kafka")
        self.settings: dict[str, Any] = {"bootstrap.servers": self.brokers, "log_level": 0}
        self.admin = AdminClient(self.settings)
        self.topics: list[str] = []

    def __enter__(self) -> "Kafka":
        return self

    def __exit__(self, *_: object) -> None:
        for deletion in self.admin.delete_topics(self.topics).values():
            deletion.result()

    def topic(self) -> str:
        name = f"bench-{uuid.uuid4().hex}"
        self.admin.create_topics([NewTopic(name, PARTITIONS, 1)])[name].result()
        self.topics.append(name)
        while name not in self.admin.list_topics().topics:  # The broker hears of it a moment later.
            time.sleep(0.01)
        return name

    def read(self, topic: str, count: int) -> Iterator[bytes]:
        consumer = Consumer({**self.settings, "group.id": topic, "fetch.wait.max.ms": 100})
        consumer.assign([TopicPartition(topic, index, 0) for index in range(PARTITIONS)])
        try:
            for _ in range(count):
                message = consumer.poll(60)
                if message is None or message.error():
                    raise RuntimeError(f"{topic} has fewer than {count} records")
                yield message.value() or b""
        finally:
            consumer.close()

    def copy(self, module: Path, source: str, target: str) -> dict[str, Any]:
        return {
            "origins": [{"kafka": {"brokers": self.brokers, "topic": source, "format": "bytes"}}],
            "processors": [{"wasm": module}],
            "destinations": [
                {"kafka": {"brokers": self.brokers, "topic": target, "partitioner": "input"}}
            ],
        }


@job
def wasm_host(bench: Bench) -> Iterator[Figure]:
    """Lines from file to file, with the module and without. Each run compiles the module."""
    source, module = bench.input(), identity(bench)
    cpu_seconds: dict[str, list[float]] = {"with": [], "without": []}

    def run(name: str, processors: list[Any]) -> float:
        definition = {
            "origins": [{"file": {"path": source, "format": "text"}}],
            "processors": processors,
            "destinations": [{"file": "out.txt"}],
        }
        usage = bench.run(bench.pipeline(definition, name))
        cpu_seconds[name].append(usage.cpu_seconds)
        return usage.seconds

    def check() -> None:
        for name in cpu_seconds:
            if not filecmp.cmp(source, bench.folder / name / "out.txt", shallow=False):
                raise RuntimeError(f"the copy {name} the module differs from its input")

    contenders = {
        "with": lambda: run("with", [{"wasm": module}]),
        "without": lambda: run("without", []),
    }
    figure = bench.race("Wasm identity over a file, to no module", contenders, check, at_least=0.5)
    ours, plain = (statistics.median(times) for times in cpu_seconds.values())
    figure.detail += f"; processor time {ours:.2f} s and {plain:.2f} s"
    yield figure


class Copies:
    """A topic of events, and the latest copy of it by each contender."""

    def __init__(self, bench: Bench, kafka: Kafka) -> None:
        self.bench, self.kafka, self.module = bench, kafka, identity(bench)
        self.count, self.source, self.digest = min(bench.events, 1_000_000), kafka.topic(), 0
        self.targets: dict[str, str] = {}
        self.weir_peak_mib = 0.0
        producer = Producer({**kafka.settings, "queue.buffering.max.messages": self.count})
        with bench.input(events=self.count).open("rb") as lines:
            for index, line in enumerate(lines):
                producer.produce(self.source, line, partition=index % PARTITIONS)
                self.digest += zlib.crc32(line)
        producer.flush()

    def target(self, who: str) -> str:
        self.targets[who] = self.kafka.topic()
        os.sync()  # Or one contender's syncs would wait for the broker to store another's copy.
        return self.targets[who]

    def by_weir(self) -> float:
        definition = self.kafka.copy(self.module, self.source, self.target("Weir"))
        usage = self.bench.run(self.bench.pipeline(definition))
        self.weir_peak_mib = max(self.weir_peak_mib, usage.peak_mib)
        return usage.seconds

    def check(self) -> None:
        for who, target in self.targets.items():
            if sum(map(zlib.crc32, self.kafka.read(target, self.count))) != self.digest:
                raise RuntimeError(f"{who} did not copy the topic")
        self.targets.clear()


@job
def wasm_kafka(bench: Bench) -> Iterator[Figure]:
    loop = bench.folder / "copy_loop"
    subprocess.run(["cc", "-O2", ROOT / "bench/copy_loop.c", "-lrdkafka", "-o", loop], check=True)
    with Kafka() as kafka:
        copies = Copies(bench, kafka)

        def bare() -> float:
            target = copies.target("the bare loop")
            words = [loop, kafka.brokers, copies.source, target, PARTITIONS, copies.count]
            return timed(lambda: subprocess.run(list(map(str, words)), check=True))

        contenders = {"Weir": copies.by_weir, "bare loop": bare}
        name = "Wasm on Kafka, to a bare copy loop"
        yield bench.race(name, contenders, copies.check, at_least=0.9)


def streams_command(bench: Bench) -> list[str]:
    fetch = [str(ROOT / "scripts/service"), "fetch", "kafka-streams"]
    fetched = subprocess.run(fetch, capture_output=True, text=True, check=False)
    if fetched.returncode or not shutil.which("javac"):
        raise Skipped("Kafka Streams needs a JDK and Maven")
    path = f"{fetched.stdout.splitlines()[-1]}/*:{bench.folder}"
    source = ROOT / "bench/StreamsCopy.java"
    subprocess.run(["javac", "-cp", path, "-d", bench.folder, source], check=True)
    return ["java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", path, "StreamsCopy"]


@job
def wasm_streams(bench: Bench) -> Iterator[Figure]:
    """Kafka Streams is timed in a warm JVM, from its first record; Weir as a whole process."""
    command, pipe = streams_command(bench), subprocess.PIPE
    with Kafka() as kafka, subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as java:
        copies, peaks_mib = Copies(bench, kafka), []

        def streams(*settings: str) -> float:
            assert java.stdin and java.stdout
            words = [kafka.brokers, copies.source, copies.target("Kafka Streams"), copies.count]
            words += [f"num.stream.threads={THREADS}", f"state.dir={bench.folder}", *settings]
            print(*words, file=java.stdin, flush=True)
            if not (answer := java.stdout.readline()):
                raise RuntimeError("Kafka Streams failed")
            status = Path(f"/proc/{java.pid}/status").read_text()
            peaks_mib.append(int(status.split("VmHWM:")[1].split()[0]) / 1024)
            return float(answer)

        name = "Wasm on Kafka against Kafka Streams"
        contenders = {"Weir": copies.by_weir, "Kafka Streams": streams}
        yield bench.race(name, contenders, copies.check, at_least=1.5)
        ours, theirs = copies.weir_peak_mib, peaks_mib[0]
        detail = f"Weir {ours:.0f} MiB, Kafka Streams {theirs:.0f} MiB after one copy, default heap"
        yield Figure(
            "its peak memory, to Kafka Streams'", ours / theirs, at_most=0.1, detail=detail
        )
        contenders["Kafka Streams"] = lambda: streams(*LARGE_BATCHES)
        yield bench.race("against Kafka Streams with large batches", contenders, copies.check)


def send_times(kafka: Kafka, topic: str, count: int) -> None:
    # Unbatched, 1,000 requests a second would measure a small broker's backlog instead.
    producer = Producer({**kafka.settings, "linger.ms": 10, "max.in.flight": 1})
    start = time.monotonic()
    for index in range(count):
        time.sleep(max(0.0, start + index / RATE - time.monotonic()))
        producer.produce(topic, repr(time.monotonic()).encode(), partition=index // 20 % PARTITIONS)
    producer.flush()


@job
def wasm_delay(bench: Bench) -> Iterator[Figure]:
    """From the producer's call to a read-committed consumer, after a warm-up."""
    warm_up, module = 5 * RATE, identity(bench)
    count = warm_up + DELAY_SECONDS * RATE
    with Kafka() as kafka:
        source, target = kafka.topic(), kafka.topic()
        definition = {**kafka.copy(module, source, target), "mode": "streaming", "interval": "1ms"}
        command = [str(bench.weir), "run", str(bench.pipeline(definition))]
        sender = threading.Thread(target=send_times, args=(kafka, source, count))
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            sender.start()
            try:
                delays = [time.monotonic() - float(sent) for sent in kafka.read(target, count)]
            finally:
                process.terminate()
                sender.join()
    cuts = statistics.quantiles(delays[warm_up:], n=100)
    yield Figure("Wasm on Kafka, p50 delay", cuts[49] * 1000, "ms", detail="1,000 records a second")
    yield Figure("Wasm on Kafka, p99 delay", cuts[98] * 1000, "ms", at_most=100)
