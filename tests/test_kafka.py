"""The kafka origin and destination, against a real broker."""

import contextlib
import json
import random
import time

import psycopg
import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import NewPartitions

from support import wait_for
from support.guests import c_guest
from support.kafka import PrivateBroker, Topic

NOW_MS = int(time.time() * 1000) - 1000  # The broker drops old records.


def stage(topic, **options):
    return {"kafka": {"brokers": topic.brokers, "topic": topic.name, **options}}


def test_messages_pass_through_whole_and_once(project, kafka, unique):
    source, copy = Topic(kafka, unique, 3), Topic(kafka, unique + "copy", 3)
    sent = [
        {
            "partition": n % 3,
            "key": [None, b"", b"k\xff"][n % 3],
            "value": [None, b"", b"\xfe not json"][n // 3 % 3],
            "headers": [("n", str(n).encode()), ("empty", None)],
            "timestamp": NOW_MS + n,
        }
        for n in range(18)
    ]
    source.send(sent)
    project.pipeline(
        name=unique,
        origins=[stage(source)],
        destinations=[stage(copy, partitioner="input", compression="zstd")],
    )
    project.run(env={"WEIR_FAULT": "kafka.before_commit"}, status=-9)
    project.run(env={"WEIR_FAULT": "deliver.after"}, status=-9)
    assert "nothing new" in project.run().stderr

    def facts(messages):
        return sorted(
            ((m.partition(), m.key(), m.value(), m.headers(), m.timestamp()) for m in messages),
            key=lambda fact: fact[0],
        )

    assert facts(copy.await_messages(18)) == facts(source.read())


def test_an_aborted_transaction_is_not_read_and_lag_tools_see_progress(project, kafka, unique):
    source = Topic(kafka, unique)
    producer = source.producer(**{"transactional.id": unique, "compression.type": "lz4"})
    producer.init_transactions()
    for name, end in [
        ("A", producer.commit_transaction),
        ("B", producer.abort_transaction),
        ("C", producer.commit_transaction),
    ]:
        producer.begin_transaction()
        producer.produce(source.name, json.dumps({"name": name}))
        producer.flush()
        end()
    source.await_messages(2)
    project.pipeline(
        name=unique, origins=[stage(source)], destinations=[{"file": {"path": "out.jsonl"}}]
    )
    project.run()
    assert project.records("out.jsonl") == [{"name": "A"}, {"name": "C"}]
    project.start("--mode", "streaming")
    source.send([b'{"name":"D"}'])
    tool = Consumer({**source.settings, "group.id": f"weir.{unique}"})
    wait_for(lambda: tool.committed([TopicPartition(source.name, 0)], 60)[0].offset == 7)
    tool.close()


def test_output_is_split_and_an_oversized_record_is_a_reject(project, kafka, unique):
    small = Topic(kafka, unique, 4, **{"max.message.bytes": "20000"})
    rows = [{"id": n, "text": "x" * (30000 if n == 7 else 1000)} for n in range(200)]
    project.write("in.jsonl", rows)
    project.pipeline(
        name=unique, origins=[{"file": {"path": "in.jsonl"}}], destinations=[stage(small, key="id")]
    )
    project.run()
    messages = small.await_messages(199)
    assert sorted(int(m.key()) for m in messages) == [n for n in range(200) if n != 7]
    [reject] = project.rejects()
    assert "too large" in reject["reason"] and reject["position"].endswith("in.jsonl:8")

    java = Topic(kafka, unique + "java", 4)
    producer = java.producer(partitioner="murmur2")
    for message in messages:
        producer.produce(java.name, key=message.key())
    producer.flush()
    assert {m.key(): m.partition() for m in java.await_messages(199)} == {
        m.key(): m.partition() for m in messages
    }


def test_start_positions_batch_size_and_lost_records(project, kafka, unique):
    source = Topic(kafka, unique)
    source.send([{"value": json.dumps({"n": n}), "timestamp": NOW_MS + n} for n in range(6)])
    starts = {
        "latest": "latest",
        "head": {"from_start": 4},
        "tail": {"from_end": 1},
        "time": {"time": NOW_MS + 3},
        "all": "earliest",
    }
    project.pipeline(
        name=unique,
        origins=[
            {"id": name, **stage(source, start=start, max_batch_size=2)}
            for name, start in starts.items()
        ],
        destinations=[{"from": name, "file": {"path": name + ".jsonl"}} for name in starts],
    )
    project.run()
    got = {name: [row["n"] for row in project.records(name + ".jsonl")] for name in starts}
    assert got == {"latest": [], "head": [4, 5], "tail": [5], "time": [3, 4], "all": [0, 1]}
    for done in source.admin.delete_records([TopicPartition(source.name, 0, 4)]).values():
        done.result()
    project.run("--drain")
    assert [row["n"] for row in project.records("all.jsonl")] == [0, 1, 4, 5]
    assert [r["reason"] for r in project.rejects()] == [
        "offsets 2 to 3 were deleted before they were read"
    ]


def test_streaming_follows_a_new_partition(project, kafka, unique):
    source = Topic(kafka, unique)
    project.pipeline(
        name=unique,
        mode="streaming",
        interval="20ms",
        origins=[stage(source)],
        destinations=[{"file": {"path": "out.jsonl"}}],
    )
    run = project.start()
    source.send([b'{"n":1}', b"not json"])
    run.wait_for(lambda: project.records("out.jsonl"))
    source.admin.create_partitions([NewPartitions(source.name, 2)])[source.name].result()
    wait_for(lambda: len(source.admin.list_topics(source.name).topics[source.name].partitions) == 2)
    producer = source.producer()
    producer.produce(source.name, b'{"n":2}', partition=1)
    producer.flush()
    run.wait_for(lambda: project.records("out.jsonl") == [{"n": 1}, {"n": 2}])
    run.stop()
    assert [reject["position"] for reject in project.rejects()] == [f"{unique}[0]@1"]


def test_wrong_definitions(project, kafka, unique):
    def refusal(status, **options):
        project.pipeline(
            origins=[{"kafka": {"brokers": kafka, "topic": unique, **options}}],
            destinations=[{"stdout": {}}],
        )
        return project.run(status=status).stderr

    assert f'the topic "{unique}" does not exist' in refusal(1)
    assert "no.such" in refusal(2, properties={"no.such": "1"})
    assert "exactly-once" in refusal(2, properties={"isolation.level": "read_uncommitted"})
    assert "from_start" in refusal(2, start="yesterday")


@pytest.mark.parametrize("kills", [2, pytest.param(50, marks=pytest.mark.soak)])
@pytest.mark.timeout(900)
def test_kills_under_load_lose_and_double_nothing(project, kafka, unique, kills):
    source, copy = Topic(kafka, unique, 3), Topic(kafka, unique + "copy", 3)
    project.pipeline(
        name=unique,
        mode="streaming",
        interval="0ms",
        origins=[stage(source, max_batch_size=40)],
        destinations=[stage(copy)],
    )
    chance, sent = random.Random(1), 0
    for _ in range(kills):
        source.send([{"partition": n % 3, "value": str(n)} for n in range(sent, sent + 300)])
        sent += 300
        point = chance.choice(
            [
                "run.read",
                "seal.before_commit",
                "seal.after_commit",
                "kafka.before_commit",
                "deliver.after",
            ]
        )
        project.start(env={"WEIR_FAULT": f"{point}:{chance.randint(1, 5)}"}).wait(-9)
    project.run("--drain")
    messages = copy.await_messages(sent)
    for partition in range(3):
        assert [int(m.value()) for m in messages if m.partition() == partition] == list(
            range(partition, sent, 3)
        )


@pytest.mark.parametrize("fault", ["seal.after_commit", "kafka.before_commit", "deliver.after"])
def test_kafka_to_kafka_keeps_no_spool_and_counts_everything_once(project, kafka, unique, fault):
    source, copy = Topic(kafka, unique, 2), Topic(kafka, unique + "copy", 2)
    project.pipeline(
        name=unique,
        origins=[stage(source, max_batch_size=300)],
        processors=[{"filter": "n >= 0"}],
        destinations=[stage(copy)],
    )
    values = [json.dumps({"n": n, "pad": "x" * 1000}) if n % 50 else f"bad {n}" for n in range(900)]
    source.send({"partition": n % 2, "value": value} for n, value in enumerate(values))
    project.run("--drain", env={"WEIR_FAULT": f"{fault}:2"}, status=-9)
    assert not list(project.path.rglob("spool-*"))
    withdrawn = "checkpoint 2 was never committed" in project.run("--drain").stderr
    assert withdrawn == (fault != "deliver.after")
    good = [value.encode() for value in values if value[0] == "{"]
    assert sorted(copy.values(len(good))) == sorted(good)
    assert sorted(reject["raw"] for reject in project.rejects()) == sorted(values[::50])
    status = project.status()
    assert (status["records_in"], status["records_out"], status["rejects"]) == (900, 882, 18)


def test_the_batch_after_a_withdrawn_one_is_spooled(project, kafka, unique):
    source, copy = Topic(kafka, unique), Topic(kafka, unique + "copy")
    project.pipeline(name=unique, origins=[stage(source)], destinations=[stage(copy)])
    values = [b'"%d %s"' % (n, b"x" * 1000) for n in range(300)]
    source.send(values)
    for spools in (0, 1):
        project.run(env={"WEIR_FAULT": "kafka.before_commit"}, status=-9)
        assert len(list(project.path.rglob("spool-*"))) == spools
    assert "finished the delivery of checkpoint 2" in project.run().stderr
    assert copy.values(300) == values


@pytest.mark.soak
def test_a_slow_batch_is_cut_short_and_its_late_output_spooled(project, kafka, unique):
    source, copy = Topic(kafka, unique), Topic(kafka, unique + "copy")
    values = [b"line %d %s" % (n, b"x" * 1000) for n in range(5000)]
    source.send([*values[:300], b"spin", *values[300:]])
    project.pipeline(
        name=unique,
        origins=[stage(source, format="bytes")],
        processors=[{"wasm": {"module": c_guest("obey.c"), "timeout": "11s"}}],
        destinations=[stage(copy)],
    )
    project.run(env={"WEIR_FAULT": "deliver.after"}, status=-9)
    assert list(project.path.rglob("spool-*")) and project.status()["records_in"] < 5000
    project.run()
    assert copy.values(5000) == values and len(project.rejects()) == 1


def test_a_backlog_beside_an_idle_partition_is_read_whole(project, kafka, unique):
    source = Topic(kafka, unique, 2)
    values = [b"%d %s" % (n, b"x" * 1000) for n in range(12_000)]  # Several times the read-ahead.
    source.send({"partition": 1, "value": value} for value in values)
    project.pipeline(
        name=unique,
        mode="streaming",
        interval="10ms",
        origins=[stage(source, format="text", max_batch_size=5000)],
        destinations=[{"file": "out.txt"}],
    )
    run = project.start()
    run.wait_for(lambda: project.status()["records_in"] == len(values))
    run.stop()
    assert project.read("out.txt").encode().splitlines() == values


def test_one_of_two_destinations_fails_and_more_arrives(project, kafka, unique):
    source, *copies = (Topic(kafka, unique + suffix) for suffix in ("", "a", "b"))
    project.pipeline(
        name=unique,
        retries=2,
        retry_delay="0ms",
        origins=[stage(source)],
        destinations=[stage(copy) for copy in copies],
    )
    values = [b"%d" % n for n in range(1, 8)]
    source.send(values[:5])
    project.run(env={"WEIR_FAULT": "deliver.before:2+=temporary"}, status=1)
    assert (copies[0].values(5), copies[1].read()) == (values[:5], [])
    source.send(values[5:])
    project.run()
    assert [copy.values(7) for copy in copies] == [values, values]


@pytest.mark.soak
def test_an_aggregate_into_postgres_through_fifty_kills_and_a_broker_restart(
    project, postgres, unique
):
    with contextlib.closing(PrivateBroker(project / "services")) as broker:
        source, chance, sent = Topic(broker.address, unique, 3), random.Random(1), 0
        project.pipeline(
            name=unique,
            mode="streaming",
            interval="0ms",
            retries=-1,
            retry_delay="100ms",
            origins=[stage(source, max_batch_size=50)],
            processors=[{"aggregate": {"by": {"k": "n % 7"}, "compute": {"total": "sum(n)"}}}],
            destinations=[{"postgres": {"url": postgres, "table": unique}}],
        )
        for turn in range(50):
            run = project.start()
            source.send(
                {"partition": n % 3, "value": json.dumps({"n": n})} for n in range(sent, sent + 600)
            )
            sent += 600
            if turn == 25:
                broker.restart()
                source.await_messages(sent)
            time.sleep(chance.random() / 3)  # Picks the moment; nothing waits on it.
            run.kill()
        assert project.status()["checkpoint"] > 50
        project.run("--drain")
    with psycopg.connect(postgres) as connection:
        totals = dict(connection.execute(f"select k, total from {unique}").fetchall())
    assert totals == {k: sum(range(k, sent, 7)) for k in range(7)}
