"""Elasticsearch transforms on embedded indices: against OpenSearch, and as the groups multiply."""

import contextlib
import http.client
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from typing import Any

from frame import Bench, Figure, job, start_service, timed

EVENTS_MAX = 500_000  # OpenSearch takes minutes a round on more.
BULK_DOCUMENTS = 10_000
PAGE = 500
TYPES = {"user": "keyword", "host": "keyword", "method": "keyword", "path": "keyword"}
TYPES |= {"agent": "keyword", "ts": "date", "bytes": "long"}
GROUPS = {"user": {"terms": {"field": "user"}}}
AGGREGATIONS = {
    "hits": {"value_count": {"field": "user"}},
    "bytes": {"sum": {"field": "bytes"}},
    "last": {"max": {"field": "ts"}},
}


class Client:
    def __init__(self, url: str) -> None:
        self.address = url.removeprefix("http://")
        self.prefix = f"bench-{os.getpid()}"

    def call(self, method: str, path: str, body: object = None) -> Any:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with contextlib.closing(http.client.HTTPConnection(self.address)) as connection:
            connection.request(method, path, data, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            text = reply.read()
        if reply.status >= 300 or b'"errors":true' in text[:100]:
            raise RuntimeError(f"{method} {path}: {text[:500]!r}")
        return None if path.endswith("_bulk") else json.loads(text)

    def empty(self) -> None:
        for name in ("in", "out"):
            self.call("DELETE", f"/{self.prefix}-{name}?ignore_unavailable=true")

    def load(self, bodies: list[bytes]) -> None:
        mappings = {"properties": {name: {"type": kind} for name, kind in TYPES.items()}}
        settings = {"number_of_replicas": 0}
        self.call("PUT", f"/{self.prefix}-in", {"mappings": mappings, "settings": settings})
        for body in bodies:
            self.call("POST", f"/{self.prefix}-in/_bulk", body)
        self.call("POST", f"/{self.prefix}-in/_refresh")

    def rows(self) -> list[tuple[str, int, float, str]]:
        rows: list[tuple[str, int, float, str]] = []
        search: dict[str, Any] = {"size": 10_000, "sort": ["user"]}
        while hits := self.call("POST", f"/{self.prefix}-out/_search", search)["hits"]["hits"]:
            sources = (hit["_source"] for hit in hits)
            rows += [(row["user"], row["hits"], row["bytes"], row["last"]) for row in sources]
            search["search_after"] = hits[-1]["sort"]
        return rows

    def start_transform(self) -> None:
        self.call("PUT", "/_transform/entities", {
            "source": {"index": f"{self.prefix}-in"},
            "dest": {"index": f"{self.prefix}-out"},
            "pivot": {"group_by": GROUPS, "aggs": AGGREGATIONS},
            "sync": {"time": {"field": "ts"}},
            "frequency": "1h",
        })  # fmt: skip
        self.call("POST", "/_transform/entities/_start")
        self.await_checkpoint(1, 0.02)

    def await_checkpoint(self, number: int, pause: float) -> None:
        while True:
            stats = self.call("GET", "/_transform/entities/_stats")["transforms"][0]
            if stats["state"] == "failed":
                raise RuntimeError(stats["reason"])
            if stats["checkpointing"]["last"]["checkpoint"] >= number:
                return
            time.sleep(pause)

    def page_composite(self) -> None:
        """What a transform does on a cluster: composite pages, each written by bulk."""
        out = f"/{self.prefix}-out"
        mappings = {"properties": {"user": {"type": "keyword"}}}
        self.call("PUT", out, {"mappings": mappings, "settings": {"number_of_replicas": 0}})
        composite: dict[str, Any] = {"size": PAGE, "sources": [GROUPS]}
        search = {"size": 0, "aggs": {"page": {"composite": composite, "aggs": AGGREGATIONS}}}
        while True:
            page = self.call("POST", f"/{self.prefix}-in/_search", search)["aggregations"]["page"]
            if not page["buckets"]:
                break
            rows = {
                bucket["key"]["user"]: {
                    "user": bucket["key"]["user"],
                    "hits": bucket["hits"]["value"],
                    "bytes": bucket["bytes"]["value"],
                    "last": bucket["last"]["value_as_string"],
                }
                for bucket in page["buckets"]
            }
            self.call("POST", f"{out}/_bulk", bulk_by_id(rows))
            composite["after"] = page["after_key"]
        self.call("POST", f"{out}/_refresh")


def bulk_by_id(documents: dict[str, Any]) -> bytes:
    lines = (f'{{"index":{{"_id":"{name}"}}}}\n{json.dumps(d)}\n' for name, d in documents.items())
    return "".join(lines).encode()


@contextlib.contextmanager
def serving(bench: Bench) -> Iterator[Client]:
    """A new server, with no data."""
    folder = bench.pipeline({}, "server").parent
    log = folder / "log"
    command = [str(bench.weir), "serve", "--listen", "127.0.0.1:0", "--data-dir", str(folder)]
    with log.open("w") as out, subprocess.Popen(command, stderr=out) as process:
        try:
            while not (found := re.search(r"listening on (http://[\d.]+:\d+)\D", log.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.01)
            yield Client(found[1])
        finally:
            process.terminate()


@contextlib.contextmanager
def opensearch() -> Iterator[Client]:
    client = Client(start_service("opensearch"))
    try:
        yield client
    finally:
        client.empty()


@job
def transform_entities(bench: Bench) -> Iterator[Figure]:
    events = min(bench.events, EVENTS_MAX)
    bodies = []
    with bench.input(events=events).open("rb") as file:
        while lines := list(itertools.islice(file, BULK_DOCUMENTS)):
            bodies.append(b"".join(b'{"index":{}}\n' + line for line in lines))
    expected: list[object] = []

    def ours() -> float:
        with serving(bench) as weir:
            seconds = timed(lambda: weir.load(bodies)) + timed(weir.start_transform)
            if not expected:
                expected.append(weir.rows())
        return seconds

    with opensearch() as peer:

        def theirs() -> float:
            peer.empty()
            return timed(lambda: peer.load(bodies)) + timed(peer.page_composite)

        def check() -> None:
            if not expected[0] or peer.rows() != expected[0]:
                raise RuntimeError("the rows differ from OpenSearch's")

        name = f"entities from _bulk to destination, {events:,} events, against OpenSearch"
        yield bench.race(name, {"Weir": ours, "OpenSearch": theirs}, check, at_least=5)


def checkpoint_seconds(bench: Bench, groups: int) -> float:
    def documents(ids: range | list[int], size: int) -> bytes:
        return bulk_by_id({str(n): {"user": f"u{n % groups}", "bytes": size, "ts": 0} for n in ids})

    chance, times = random.Random(1), []
    with serving(bench) as weir:
        starts = range(0, groups, BULK_DOCUMENTS)
        weir.load([documents(range(n, min(n + BULK_DOCUMENTS, groups)), 1) for n in starts])
        weir.start_transform()
        for number in range(2, 33):
            changed = documents(chance.sample(range(2 * groups), 100), number)
            weir.call("POST", f"/{weir.prefix}-in/_bulk", changed)
            start = time.perf_counter()
            weir.call("POST", "/_transform/entities/_schedule_now")
            weir.await_checkpoint(number, 0.001)
            times.append(time.perf_counter() - start)
        if weir.call("GET", f"/{weir.prefix}-out/_count")["count"] != groups:
            raise RuntimeError("the destination lacks rows")
    return statistics.median(times)


@job
def transform_checkpoint(bench: Bench) -> Iterator[Figure]:
    groups = max(bench.events // 40, 100)
    few, many = checkpoint_seconds(bench, groups), checkpoint_seconds(bench, 10 * groups)
    detail = f"{groups:,} groups {few * 1000:.1f} ms, {10 * groups:,} groups {many * 1000:.1f} ms"
    name = "transform checkpoint of 100 documents, on ten times the groups"
    yield Figure(name, many / few, at_most=1.5, detail=detail)
