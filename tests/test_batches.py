"""join, dedupe, sort, rank and sequence."""

import json
import random
import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest

SOURCE = {"file": {"path": "in.ndjson"}}
OUT = [{"file": {"path": "out.ndjson"}}]
SMALL = ("--memory", "16MiB", "--threads", 3)


def transform(project, *processors, origin=SOURCE):
    project.pipeline(origins=[origin], processors=list(processors), destinations=OUT)


def join(project, options, *after, lookup=True, left=SOURCE, **settings):
    right = {"file": {"path": "right.ndjson", "track_offsets": not lookup}}
    project.pipeline(
        origins=[{"id": "left", **left}, {"id": "right", **right}],
        processors=[{"from": ["left", "right"], "join": options}, *after],
        destinations=OUT,
        **settings,
    )


def bag(rows):
    return Counter(json.dumps(row, sort_keys=True) for row in rows)


def expected_join(kind, left, right):
    by_key = {}
    for row in right:
        by_key.setdefault(row["k"], []).append(row)
    for row in left:
        matches = by_key.get(row["k"], []) if row["k"] is not None else []
        if kind in ("semi", "anti"):
            yield from [row] * (bool(matches) == (kind == "semi"))
            continue
        yield from (row | {"right_v": match["v"], "w": match["w"]} for match in matches)
        if not matches and kind in ("left", "full"):
            yield row | {"right_v": None, "w": None}
    keys = {row["k"] for row in left} - {None}
    if kind in ("right", "full"):
        unmatched = (row for row in right if row["k"] not in keys)
        yield from ({"k": r["k"], "v": None, "right_v": r["v"], "w": r["w"]} for r in unmatched)


@pytest.mark.threaded
@pytest.mark.parametrize("lookup", [True, False])
@pytest.mark.parametrize("kind", ["inner", "left", "right", "full", "semi", "anti"])
def test_every_type_of_join(project, kind, lookup):
    rng = random.Random(kind)
    keys = [None, *range(4000)]
    # The right side of a full join is too large for its memory.
    width = 2000 if kind == "full" else 2
    left = [{"k": rng.choice(keys), "v": n} for n in range(4000)]
    right = [{"k": rng.choice(keys), "v": -n, "w": "w" * width} for n in range(3000)]
    project.write("in.ndjson", left)
    project.write("right.ndjson", right)
    join(project, {"on": "k", "type": kind, "scope": "batch"}, lookup=lookup)
    project.run(*SMALL)
    rows, expected = project.records("out.ndjson"), list(expected_join(kind, left, right))
    assert bag(rows) == bag(expected)
    assert [r for r in rows if r["v"] is not None] == [r for r in expected if r["v"] is not None]


def test_cross_join(project):
    project.write("in.ndjson", [{"a": n} for n in range(70)])
    project.write("right.ndjson", [{"a": n} for n in range(90)])
    join(project, {"type": "cross", "prefix": "r"}, {"select": ["ra"]})
    project.run()
    assert project.records("out.ndjson") == [{"ra": n} for n in range(90)] * 70


def test_a_lookup_table_is_read_again_only_when_it_changes(project):
    def add_order(count):
        project.append("in.ndjson", [{"store": "1"}])
        process.wait_for(lambda: len(project.records("out.ndjson")) == count)
        return project.records("out.ndjson")[-1]

    project.write("right.ndjson", [{"id": 1, "city": "Oslo"}])
    project.write("in.ndjson", "")
    join(project, {"on": {"store": "id"}, "type": "left"}, mode="streaming", interval="10ms")
    process = project.start()
    assert add_order(1) == add_order(2) == {"store": "1", "id": 1, "city": "Oslo"}
    project.write("new", [{"id": 1, "city": "Bergen"}]).rename(project / "right.ndjson")
    # The batch under way may have looked before the rename.
    add_order(3)
    assert add_order(4)["city"] == "Bergen"
    project.write("right.ndjson", "")
    add_order(5)
    assert add_order(6) == {"store": "1"}
    process.stop()


def test_a_lookup_table_that_changes_between_batches_is_read_again(project):
    def add_order(count):
        project.append("orders.ndjson", [{"k": 1}])
        process.wait_for(lambda: len(project.records("out.ndjson")) == count)
        return project.records("out.ndjson")[-1]["city"]

    project.write("right.ndjson", [{"k": 1, "city": "Oslo"}])
    project.write("orders.ndjson", "")
    project.pipeline(
        mode="streaming",
        interval="10ms",
        origins=[
            {"id": "left", "file": {"path": "orders.ndjson"}},
            {"id": "right", "file": {"path": "right.ndjson", "track_offsets": False}},
        ],
        processors=[{"from": ["left", "right"], "join": {"on": "k"}}],
        destinations=OUT,
    )
    process = project.start()
    assert add_order(1) == "Oslo"
    project.write("new", [{"k": 1, "city": "Bergen"}]).rename(project / "right.ndjson")
    time.sleep(0.3)  # Lets idle polls see the change first. Without any, the answer is the same.
    assert add_order(2) == "Bergen"
    process.stop()


def test_a_replay_does_not_double_what_an_untracked_origin_gives_again(project):
    def define(expression):
        total = {"aggregate": {"scope": "batch", "compute": {"total": "sum(v)"}}}
        origin = {"file": {"path": "in.ndjson", "track_offsets": False}}
        transform(project, {"set": {"v": expression}}, total, origin=origin)

    project.write("in.ndjson", '{"v":"1"}\n{"v":"20 kg"}\n{oops\n')
    define("cast(v as integer)")
    project.run()
    project.run()
    define("cast(replace(v, ' kg', '') as integer)")
    project.weir("rejects", "pipeline.yaml", "--replay")
    assert project.records("out.ndjson") == [{"total": 21}]
    assert [reject["raw"] for reject in project.rejects()] == ["{oops"]


def test_unmatched_rejects_can_be_replayed_once_the_table_is_mended(project):
    project.write("in.ndjson", [{"k": 1}, {"k": 2}])
    project.write("right.ndjson", [{"k": 1, "name": "one"}])
    join(project, {"on": ["k"], "unmatched": "reject"})
    project.run()
    [reject] = project.rejects()
    assert "in.ndjson:2" in reject["position"]
    project.append("right.ndjson", [{"k": 2, "name": "two"}])
    project.weir("rejects", "pipeline.yaml", "--replay")
    assert [row["name"] for row in project.records("out.ndjson")] == ["one", "two"]
    assert project.rejects() == []


def test_a_keyed_record_that_stops_matching_is_deleted(project):
    project.write("right.ndjson", [{"k": 1, "name": "one"}])
    project.sql("in.db", "create table t (id integer primary key, k)")
    project.sql("in.db", "insert into t values (1, 1), (2, 1), (3, 1)")
    join(project, {"on": "k"}, left={"sqlite": {"path": "in.db", "table": "t", "offset": "none"}})
    project.run()
    project.sql("in.db", "update t set k = 9 where id = 1")
    project.sql("in.db", "delete from t where id = 2")
    project.run()
    assert project.records("out.ndjson") == [{"id": 3, "k": 1, "name": "one"}]


def test_plans_that_would_be_silently_wrong_are_refused(project):
    join(project, {"on": "k"}, lookup=False)
    assert "scope: batch" in project.refused()
    for stage in [{"sort": {"by": "n"}}, {"rank": {"order": "n"}}, {"dedupe": {}}]:
        transform(project, {"aggregate": {"by": "k", "compute": {"n": "count(*)"}}}, stage)
        assert "keyed stream" in project.refused()


def wide_records(count):
    rng = random.Random(count)
    numbers = [None, *range(-20, 20), 0.5, -7.25]
    return [
        {"n": n, "g": rng.choice("abc"), "v": rng.choice(numbers), "pad": "p" * 900}
        for n in range(count)
    ]


def in_sqlite(records, query):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("create table t (n, g, v)")
        db.executemany("insert into t values (:n, :g, :v)", records)
        return db.execute(query).fetchall()


@pytest.mark.threaded
def test_sort_beyond_memory_is_stable(project):
    records = wide_records(20000)
    project.write("in.ndjson", records)
    transform(project, {"sort": {"by": "g desc, v"}})
    project.run(*SMALL)
    order = in_sqlite(records, "select n from t order by g desc, v nulls last, n")
    assert project.records("out.ndjson") == [records[n] for (n,) in order]


def test_sort_orders_numbers_then_times_then_text(project):
    ordered = [None, "z", "a", "2026-01-01T09:00:00Z", "2026-01-01T10:00:00+02:00", "10", 9.5, -1]
    project.write("in.ndjson", [{"v": value} for value in sorted(ordered, key=str)])
    transform(project, {"sort": {"by": "v desc nulls first", "limit": 7}})
    project.run()
    assert [row["v"] for row in project.records("out.ndjson")] == ordered[:7]


@pytest.mark.parametrize("method", ["rank", "dense_rank", "row_number"])
def test_rank(project, method):
    records = wide_records(1500)
    project.write("in.ndjson", records)
    stage = {"by": "g", "order": "v desc", "into": "r", "limit": 30, "method": method}
    transform(project, {"rank": stage})
    project.run()
    order = "v desc nulls last" + ", n" * (method == "row_number")
    ranks = f"select g, n, {method}() over (partition by g order by {order}) r from t"
    expected = in_sqlite(records, f"select n, r from ({ranks}) where r <= 30 order by g, r, n")
    assert [(row["n"], row["r"]) for row in project.records("out.ndjson")] == expected


@pytest.mark.threaded
@pytest.mark.parametrize("scope", ["all", "batch"])
def test_dedupe_keeps_the_first_beyond_memory_and_across_runs(project, scope):
    rng = random.Random(5)
    transform(project, {"dedupe": {"by": "k", "scope": scope}})
    seen, expected = set(), []
    for _ in range(2):
        records = [{"n": n, "k": f"{rng.randrange(15000):0500}"} for n in range(14000)]
        project.append("in.ndjson", records)
        project.run(*SMALL)
        seen = seen if scope == "all" else set()
        expected += [row["n"] for row in records if not (row["k"] in seen or seen.add(row["k"]))]
    assert [row["n"] for row in project.records("out.ndjson")] == expected


def test_dedupe_of_whole_records_ignores_the_order_of_fields(project):
    project.write("in.ndjson", '{"a":1, "b":2}\n{"b":2,"a":1}\n{"a":2,"b":1}\n{"a":1}\n{"b":1}\n')
    transform(project, {"dedupe": {}})
    project.run()
    assert project.read("out.ndjson") == '{"a":1, "b":2}\n{"a":2,"b":1}\n{"a":1}\n{"b":1}\n'


@pytest.mark.parametrize(("ttl", "count"), [("1ms", 2), ("1d", 1)])
def test_dedupe_forgets_after_its_ttl(project, ttl, count):
    transform(project, {"dedupe": {"by": "k", "ttl": ttl}})
    for _ in range(2):
        project.append("in.ndjson", [{"k": 1}, {"k": 1}])
        project.run()
        time.sleep(0.002)  # The ttl itself, not a wait for weir.
    assert len(project.records("out.ndjson")) == count


@pytest.mark.threaded
def test_a_sequence_goes_on_after_restarts_and_crashes(project):
    transform(project, {"sequence": "key"})
    project.write("in.ndjson", wide_records(1500))
    project.run("--threads", 3)
    project.append("in.ndjson", wide_records(500))
    project.run(env={"WEIR_FAULT": "run.read"}, status=-9)
    project.run()
    assert [row["key"] for row in project.records("out.ndjson")] == list(range(1, 2001))


def test_a_key_keeps_its_number(project):
    transform(project, {"latest": {"by": "k"}}, {"sequence": "id"})
    for keys in ("b", "ab"):
        project.append("in.ndjson", [{"k": k, "of": keys} for k in keys])
        project.run()
    assert {row["k"]: row["id"] for row in project.records("out.ndjson")} == {"b": 1, "a": 2}
