"""Several servers on one real Kafka."""

import contextlib
import json
import random
import shutil
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support import ROOT, Server, wait_for
from support.guests import c_guest
from support.kafka import Topic


class Cluster:
    """A Wasm transform, which spreads by partition, and an aggregate into PostgreSQL."""

    def __init__(self, project, kafka, postgres, name):
        self.project, self.kafka, self.postgres, self.name = project, kafka, postgres, name
        self.source, self.copy = Topic(kafka, name, 4), Topic(kafka, name + "copy", 4)
        self.nodes, self.sent = {}, 0

    def add(self, node, env=None):
        flags = ["--brokers", self.kafka, "--cluster", self.name, "--node", node, "--threads", "1"]
        self.nodes[node] = Server(self.project, *flags, data_dir=node).start(env)
        return self.nodes[node]

    def deploy(self, node):
        # A custom section that no codec can shrink makes it larger than a Kafka message.
        padding = b"\x00\x80\x80\x80\x01\x00" + random.Random(0).randbytes(2**21 - 1)
        self.project.write("copy.wasm", c_guest("objects_only.c").read_bytes() + padding)
        node.weir("transform", "deploy", "--name", "copy", "-i", self.name, "-o", self.copy.name)
        self.project.pipeline(
            name=self.name,
            mode="streaming",
            interval="20ms",
            retries=-1,
            retry_delay="50ms",
            origins=[{"topic": {"topic": self.name}}],
            processors=[{"aggregate": {"by": {"k": "n % 7"}, "compute": {"total": "sum(n)"}}}],
            destinations=[{"postgres": {"url": self.postgres, "table": self.name}}],
        )
        node.weir("deploy", "pipeline.yaml")

    def send(self, count=200):
        numbers = range(self.sent, self.sent + count)
        self.source.send([{"partition": n % 4, "value": json.dumps({"n": n})} for n in numbers])
        self.sent += count

    def sums(self):
        with psycopg.connect(self.postgres) as connection:
            if connection.execute("select to_regclass(%s)", [self.name]).fetchone()[0]:
                return dict(connection.execute(f"select k, total from {self.name}").fetchall())

    def check(self):
        expected = Counter()
        for n in range(self.sent):
            expected[n % 7] += n
        wait_for(lambda: self.sums() == dict(expected), "the sums")
        messages = self.copy.await_messages(self.sent)
        for partition in range(4):
            got = [json.loads(m.value())["n"] for m in messages if m.partition() == partition]
            assert got == list(range(partition, self.sent, 4))

    def shows_all_checkpoints(self, node):
        """Of the first 200 records. One share reads 51 at most; a restart forgets its counts."""
        status = node.get("/_weir/pipelines/copy").json()
        recent = sum(checkpoint["records_in"] for checkpoint in status["checkpoints"])
        return recent > 51 or status["stages"][0].get("records_in", 0) < 200

    def owners(self, node, pipeline):
        shares = node.get(f"/_weir/pipelines/{pipeline}").json()["shares"]
        return [share["node"] for share in shares if share["state"] in ("idle", "running")]


@pytest.fixture
def cluster(project, kafka, postgres, unique):
    return Cluster(project, kafka, postgres, unique)


def test_work_spreads_and_fails_over(cluster, project):
    first = cluster.add("a")
    cluster.deploy(first)
    cluster.send()
    cluster.source.send([b"not json"])
    cluster.check()
    wait_for(lambda: cluster.shows_all_checkpoints(first), "the checkpoints of other shares")
    second = cluster.add("b")
    wait_for(lambda: set(cluster.owners(second, "copy")) == {"a", "b"}, "both nodes at work")
    wait_for(lambda: second.weir("status", cluster.name).json()["records_in"] == 201)
    assert [reject["raw"] for reject in second.weir("rejects", "copy").records()] == ["not json"]
    cluster.source.send([{"partition": n, "value": b"bad"} for n in range(4)])
    for node in (first, second):
        wait_for(
            lambda n=node: n.weir("transform", "logs", "copy").stdout.count("not an object") >= 4
        )

    [owner] = wait_for(lambda: cluster.owners(second, cluster.name))
    cluster.nodes[owner].process.popen.send_signal(signal.SIGSTOP)
    cluster.send()
    cluster.check()
    cluster.nodes[owner].process.popen.send_signal(signal.SIGCONT)
    cluster.send()
    cluster.nodes["b" if owner == "a" else "a"].stop()
    cluster.send()
    cluster.check()

    left = cluster.nodes[owner]
    project.pipeline(
        origins=[{"file": {"path": "in.jsonl"}}], destinations=[{"file": {"path": "out.jsonl"}}]
    )
    assert "belongs to one machine" in left.weir("deploy", "pipeline.yaml", status=2).stderr
    project.write("in.jsonl", [{"n": 1}])
    left.weir("deploy", "pipeline.yaml", "--node", owner)
    wait_for(lambda: project.records("out.jsonl") == [{"n": 1}])
    left.stop()


def test_two_deploys_at_once_end_the_same_everywhere(cluster, project):
    nodes = [cluster.add("a"), cluster.add("b")]

    def deploy(index):
        stages = {
            "origins": [{"topic": {"topic": cluster.name}}],
            "destinations": [{"id": f"to{index}", "stdout": {}}],
        }
        nodes[index].post(
            "/_weir/pipelines",
            {"text": json.dumps({"mode": "streaming", **stages}), "name": "twin"},
        )

    with ThreadPoolExecutor() as pool:
        list(pool.map(deploy, range(2)))
    nodes.append(cluster.add("c"))

    def agreed():
        views = [node.get("/_weir/pipelines/twin").json() for node in nodes]
        return len(
            {(view["stages"][-1]["id"], view["shares"][0]["node"]) for view in views}
        ) == 1 and views[0]["state"] in ("idle", "running")

    wait_for(agreed, "one view")
    apart = Server(project, "--brokers", cluster.kafka, "--cluster", cluster.name + "x").start()
    assert apart.get("/_weir/pipelines").json() == {"pipelines": []}


def test_a_transform_on_opensearch_resumes_on_another_node(
    project, kafka, search_cluster, spoiler, unique
):
    search_cluster.create(search_cluster.source, host="keyword", at="date", n="long")
    search_cluster.add(
        search_cluster.source, [{"host": f"h{n:03}", "at": 0, "n": n} for n in range(250)]
    )
    flags = ("--brokers", kafka, "--cluster", unique, "--elasticsearch", spoiler.url)
    first = Server(project, *flags, data_dir="a").start({"WEIR_FAULT": "elasticsearch.after_bulk"})
    first.put(
        "/_transform/t",
        {
            "source": {"index": search_cluster.source},
            "dest": {"index": search_cluster.dest},
            "pivot": {
                "group_by": {"host": {"terms": {"field": "host"}}},
                "aggs": {"total": {"sum": {"field": "n"}}},
            },
            "sync": {"time": {"field": "at", "delay": "1s"}},
            "settings": {"max_page_search_size": 10},
        },
    )
    with contextlib.suppress(ConnectionError):  # It may die before it answers.
        first.post("/_transform/t/_start")
    first.process.wait(-9)
    pages = []
    spoiler.spoil = lambda path, request, _: (
        pages.append(request) if b"composite" in (request or b"") else None
    )
    Server(project, *flags, data_dir="b").start()
    wait_for(lambda: len(search_cluster.documents(search_cluster.dest)) == 250)
    assert b'"after"' in pages[0]


@pytest.mark.soak
@pytest.mark.timeout(1800)
def test_thirty_faults(cluster, project):
    shim = project / "cut_off.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", ROOT / "tests/support/cut_off.c", "-o", shim], check=True
    )

    def add(name):
        port, switch = cluster.kafka.split(":")[1], project / f"{name}.cut"
        cluster.add(name, {"LD_PRELOAD": str(shim), "CUT_PORT": port, "CUT_FILE": str(switch)})

    def await_progress():
        wanted = cluster.sent + 20
        wait_for(lambda: sum((cluster.sums() or {}).values()) >= sum(range(wanted)), "the sums")
        cluster.copy.await_messages(wanted)

    def apply(fault, name):
        node = cluster.nodes[name]
        if fault == "add":
            add("d")
            await_progress()
            cluster.nodes["d"].stop()
        elif fault == "freeze":
            node.process.popen.send_signal(signal.SIGSTOP)
            await_progress()
            node.process.popen.send_signal(signal.SIGCONT)
        elif fault == "cut":
            project.write(f"{name}.cut", "")
            await_progress()
            (project / f"{name}.cut").unlink()
        else:
            node.kill()
            if fault == "wipe":
                shutil.rmtree(node.data_dir)
            await_progress()
            add(name)

    def load():
        while not done.wait(0.05):
            cluster.send(20)

    for name in "abc":
        add(name)
    cluster.deploy(cluster.nodes["a"])
    chance, done = random.Random(1), threading.Event()
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:
        loading = pool.submit(load)
        stack.callback(done.set)
        for fault in chance.sample(["kill", "wipe", "freeze", "cut", "add"] * 6, 30):
            apply(fault, chance.choice("abc"))
    loading.result()
    cluster.check()
