"""aggregate and latest: against DuckDB, over keyed streams, and beyond the memory budget."""

import ctypes
import json
import random
import shutil
import statistics

import duckdb
import pytest

from support import SANITIZED, repeats, require_tool

SOURCE = {"file": {"path": "in.ndjson"}}
RESULT = [{"file": {"path": "out.ndjson"}}]


def summarise(project, *processors, origin=SOURCE, destinations=RESULT):
    project.pipeline(origins=[origin], processors=list(processors), destinations=destinations)


def result(project, *keys):
    return sorted(project.records("out.ndjson"), key=lambda row: [repr(row[key]) for key in keys])


def random_records(rng, count):
    def maybe(value):
        return None if rng.random() < 0.15 else value

    groups = rng.choice([3, 40, 3000])
    records = [
        {
            "n": n,
            "k": maybe(f"key-{rng.randrange(groups)}" * rng.choice([1, 1, 4])),
            "j": maybe(rng.randrange(2)),
            "i": maybe(rng.choice([rng.randrange(-50, 50), rng.randrange(-(2**62), 2**62)])),
            "f": maybe(round(rng.lognormvariate(2, 2), 3) + 0.5),
            "s": maybe("".join(rng.choices('abcé"z', k=rng.choice([1, 2, 30])))),
            "pad": "x" * 100,
        }
        for n in range(count)
    ]
    return [
        {k: v for k, v in row.items() if v is not None or rng.random() < 0.5} for row in records
    ]


# Each as Weir spells it, and as DuckDB does where that differs.
FUNCTIONS = {
    "count(*)": None,
    "count(s)": None,
    "count(distinct s)": None,
    "count(distinct i) filter (where f > 5)": None,
    "approx_count_distinct(j)": "count(distinct j)",
    "sum(i)": None,
    "sum(f)": None,
    "sum(n) filter (where i < 0)": None,
    "avg(f)": None,
    "sum(f) / count(*)": None,
    "min(i)": None,
    "max(f)": None,
    "min(s)": None,
    "max(s)": None,
    "stddev(f)": None,
    "variance(f)": None,
    "first(s)": "first(s order by n)",
    "last(f)": "last(f order by n)",
    "min_by(n, j)": "first(n order by j, n) filter (where j is not null)",
    "max_by(s, j)": "last(s order by j, n) filter (where j is not null and s is not null)",
    "median(f)": "quantile_cont(f, 0.5)",
    "percentile(f, 0.95)": "quantile_cont(f, 0.95)",
}
COMPUTE = {f"c{index}": call for index, call in enumerate(FUNCTIONS)}
COLUMNS = "{n: bigint, k: varchar, j: bigint, i: bigint, f: double, s: varchar}"


def assert_equals_duckdb(rows, path):
    calls = ", ".join(theirs or ours for ours, theirs in FUNCTIONS.items())
    source = f"read_json('{path}', columns={COLUMNS}, format='newline_delimited')"
    with duckdb.connect(config={"threads": 1}) as connection:
        found = connection.sql(f"select k, j, {calls} from {source} group by all").fetchall()
    expected = {(k, j): values for k, j, *values in found}
    assert len(rows) == len(expected)
    for row in rows:
        for (name, call), value in zip(COMPUTE.items(), expected[row["k"], row["j"]]):
            if isinstance(value, float):
                sketch = call.startswith(("median", "percentile"))
                assert abs(row[name] - value) <= (0.01 if sketch else 1e-9) * max(value, 1), call
            else:
                assert row[name] == value, call


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(repeats(6)))
def test_aggregates_agree_with_duckdb(project, seed):
    rng = random.Random(seed)
    count = [7000, 50, 4000][seed % 3]
    project.write("in.ndjson", random_records(rng, count))
    origin = {"file": {"path": "in.ndjson", "max_batch_size": rng.randint(count // 5, count)}}
    summarise(project, {"aggregate": {"by": ["k", "j"], "compute": COMPUTE}}, origin=origin)
    project.run(
        "--drain", "--threads", rng.randint(1, 4), "--memory", rng.choice(["32MiB", "1GiB"])
    )
    assert_equals_duckdb(project.records("out.ndjson"), project / "in.ndjson")


def change_table(project, rng, rounds):
    """Yields the rows of table `t` after each round of inserts, updates and deletes."""
    project.sql("in.db", "create table t (n integer primary key, k, j, i, f, s)")
    live = {}
    for _ in range(rounds):
        for row in rng.sample(random_records(rng, 60), 25):
            live[row["n"]] = {name: row.get(name) for name in "nkjifs"} | {"k": rng.choice("abcde")}
        for n in rng.sample(sorted(live), len(live) // rng.choice([2, 8])):
            del live[n]
        project.sql("in.db", "delete from t")
        values = ", ".join(["(?, ?, ?, ?, ?, ?)"] * len(live))
        cells = [cell for row in live.values() for cell in row.values()]
        project.sql("in.db", f"insert into t values {values}", cells)
        yield [live[n] for n in sorted(live)]


TABLE = {"sqlite": {"path": "in.db", "table": "t", "offset": "none"}}


@pytest.mark.parametrize("seed", range(repeats(2)))
def test_updates_and_deletes_repair_their_groups(project, seed):
    summarise(project, {"aggregate": {"by": ["k", "j"], "compute": COMPUTE}}, origin=TABLE)
    for rows in change_table(project, random.Random(seed), 6):
        project.run()
        assert_equals_duckdb(project.records("out.ndjson"), project.write("now.ndjson", rows))


def test_latest_over_a_keyed_stream_falls_back_to_the_runner_up(project):
    summarise(project, {"latest": {"by": ["k"], "sort": "j"}}, origin=TABLE)
    for rows in change_table(project, random.Random(1), 5):
        project.run()
        best = {
            row["k"]: row for row in sorted(rows, key=lambda r: -1 if r["j"] is None else r["j"])
        }
        assert result(project, "k") == [best[k] for k in sorted(best)]


def test_latest_into_aggregate_counts_the_current_status(project):
    summarise(
        project,
        {"latest": {"by": "id", "sort": "ts"}},
        {"aggregate": {"by": "status", "compute": {"orders": "count(*)", "top": "max(id)"}}},
        destinations=[{"stdout": {}}],
    )

    def feed(*events):
        project.append("in.ndjson", [dict(zip(["id", "status", "ts"], event)) for event in events])
        return project.run().records()

    assert feed((1, "paid", "2026-03-01T10:00:00Z"), (2, "paid", "2026-03-01T10:00:00Z")) == [
        {"status": "paid", "orders": 2, "top": 2}
    ]
    assert feed((2, "shipped", "2026-03-01T10:05:00Z")) == [
        {"status": "paid", "orders": 1, "top": 1},
        {"status": "shipped", "orders": 1, "top": 2},
    ]
    assert feed((2, "paid", "2026-03-01T11:00:00+01:00")) == []
    assert feed((1, "shipped", "2026-03-01T10:00:00Z")) == [
        {"status": "paid", "_deleted": True},
        {"status": "shipped", "orders": 2, "top": 2},
    ]


def test_only_changed_rows_go_on(project):
    stage = {"aggregate": {"by": "k", "compute": {"top": "max(v)", "mean": "round(avg(v) / 100)"}}}
    summarise(project, stage, destinations=[{"stdout": {}}])
    project.write("in.ndjson", [{"k": k, "v": 5} for k in "abc"])
    assert len(project.run().records()) == 3
    project.append("in.ndjson", [{"k": "a", "v": 4}, {"k": "c", "v": 6}])
    assert [row["k"] for row in project.run().records()] == ["c"]


def test_a_bad_value_rejects_the_whole_record(project):
    compute = {"n": "count(*)", "total": "sum(v)", "some": "sum(w::int) filter (where v > 1)"}
    summarise(project, {"aggregate": {"compute": compute}})
    project.write("in.ndjson", [{"v": 1, "w": "x"}, {"v": "many"}, {"v": "2", "w": 3}, {"v": [1]}])
    project.run()
    assert project.records("out.ndjson") == [{"n": 2, "total": 3, "some": 3}]
    assert ["must be a number" in reject["reason"] for reject in project.rejects()] == [True, True]


def test_keys_and_values_keep_their_meaning(project):
    compute = {"n": "count(*)", "total": "sum(v)", "newest": "max(t)", "least": "min(v)"}
    summarise(project, {"aggregate": {"by": "k", "compute": compute}})
    project.write(
        "in.ndjson",
        '{"k":"7","v":9223372036854775807,"t":"2026-01-01T12:00:00+02:00"}\n'
        '{"k":7,"v":9223372036854775807,"t":"2026-01-01T11:00:00Z"}\n'
        '{"k":7.0,"v":2}\n{"k":"07","v":1e16}\n{"k":"07","v":1.0}\n{"k":"07","v":-1e16}\n'
        '{"k":null,"v":1.50}\n{}\n',
    )
    project.run()
    assert result(project, "k") == [
        {"k": "07", "n": 3, "total": 1.0, "newest": None, "least": -1e16},
        {"k": "7", "n": 3, "total": 2**64, "newest": "2026-01-01T11:00:00Z", "least": 2},
        {"k": None, "n": 2, "total": 1.5, "newest": None, "least": 1.5},
    ]
    assert '"least":1.50' in project.read("out.ndjson")


def test_a_total_of_nothing_is_one_row_and_an_overflow_is_a_reject(project):
    summarise(
        project, {"filter": "v > 0"}, {"aggregate": {"compute": {"n": "count(*)", "s": "sum(v)"}}}
    )
    project.write("in.ndjson", [{"v": 0}])
    project.run()
    assert project.records("out.ndjson") == [{"n": 0, "s": None}]
    project.append("in.ndjson", [{"v": 1.5e308}] * 2)
    project.run()
    assert project.records("out.ndjson") == []
    [reject] = project.rejects()
    assert "overflows" in reject["reason"]
    project.weir("rejects", "pipeline.yaml", "--replay", status=None)
    assert project.rejects() == [reject]


def test_sketches_stay_within_their_error_however_batches_are_cut(project):
    rng = random.Random(3)
    values = [rng.expovariate(0.01) for _ in range(30000)]
    compute = {
        "n": "approx_count_distinct(v)",
        "p": "percentile(v, 0.99)",
        "top": "percentile(v, 1)",
    }
    rows = []
    for size in (30000, 2900):
        trial = project.fresh()
        trial.write("in.ndjson", [{"v": value} for value in values])
        origin = {"file": {"path": "in.ndjson", "max_batch_size": size}}
        summarise(trial, {"aggregate": {"compute": compute}}, origin=origin)
        trial.run("--drain")
        rows += trial.records("out.ndjson")
    assert rows[0] == rows[1]
    assert rows[0] == {
        "n": pytest.approx(30000, rel=0.03),
        "p": pytest.approx(statistics.quantiles(values, n=100, method="inclusive")[98], rel=0.004),
        "top": max(values),
    }


def test_an_untracked_origin_replaces_the_result(project):
    origin = {"file": {"path": "in.ndjson", "track_offsets": False}}
    stage = {"by": "k", "compute": {"n": "count(*)"}}
    summarise(project, {"aggregate": stage}, origin=origin)
    assert "scope: batch" in project.refused()
    summarise(project, {"aggregate": stage | {"scope": "batch"}}, origin=origin)
    for keys, counts in [("aab", {"a": 2, "b": 1}), ("ac", {"a": 1, "c": 1})]:
        project.write("in.ndjson", [{"k": k} for k in keys])
        project.run()
        assert {row["k"]: row["n"] for row in project.records("out.ndjson")} == counts


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ({"compute": {"x": "percentile(v, 99)"}}, "fraction from 0 to 1"),
        ({"compute": {"x": "sum(distinct v)"}}, "only count takes distinct"),
        ({"compute": {"x": "max_by(v)"}}, "max_by(x, by)"),
        ({"by": "k", "compute": {"k": "count(*)"}}, "both by and compute"),
        ({"by": "k", "scope": "window"}, "all or batch"),
        ({}, "by, compute or both"),
    ],
)
def test_wrong_definitions_are_refused(project, stage, message):
    summarise(project, {"aggregate": stage})
    assert message in project.refused()


def test_keys_that_differ_only_in_awkward_places_stay_apart(project):
    pairs = [(f"{'p' * 80}{n}{'q' * 20}", "") for n in range(300)]
    pairs += [("a" * n, "a" * (40 - n)) for n in range(41)] + [("\0" * n, "\1") for n in range(40)]
    pairs += [(n << 32, -n) for n in range(300)] + [([1, n], {"a": n}) for n in range(9)]
    project.write("in.ndjson", [{"a": a, "b": b} for a, b in pairs * 2])
    summarise(project, {"aggregate": {"by": ["a", "b"], "compute": {"n": "count(*)"}}})
    project.run()
    expected = [{"a": a, "b": b, "n": 2} for a, b in pairs]
    assert sorted(map(json.dumps, project.records("out.ndjson"))) == sorted(
        map(json.dumps, expected)
    )


PRCTL, PR_SET_THP_DISABLE = ctypes.CDLL(None).prctl, 41


def small_pages():
    """A system that gives huge pages unasked counts memory that was never touched."""
    PRCTL(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def test_ten_times_more_state_than_memory(project):
    budget_mib, groups = 32, 20_000 if SANITIZED else 333_000
    text = "t" * 1010
    with (project / "in.ndjson").open("w") as file:
        file.writelines(
            f'{{"k":{n * 7919 % groups},"v":{n},"t":"{text}"}}\n' for n in range(groups)
        )
        file.writelines(f'{{"k":{k},"v":{k},"t":"{"u" * 1000}"}}\n' for k in range(0, groups, 50))
    summarise(
        project,
        {"aggregate": {"by": "k", "compute": {"v": "sum(v)", "t": "length(last(t))"}}},
        destinations=[{"file": {"path": "out.ndjson", "mode": "append"}}],
    )
    timer = [require_tool("time"), "-o", "peak", "-f", "%M"]
    project.run(
        "--memory", f"{budget_mib}MiB", "--threads", 2, prefix=timer, preexec_fn=small_pages
    )
    expected = {n * 7919 % groups: (n, 1010) for n in range(groups)}
    expected |= {k: (expected[k][0] + k, 1000) for k in range(0, groups, 50)}
    assert {row["k"]: (row["v"], row["t"]) for row in project.records("out.ndjson")} == expected
    assert SANITIZED or int(project.read("peak")) <= budget_mib * 1024
    (project / "in.ndjson").unlink()
    shutil.rmtree(project / ".weir")


@pytest.mark.threaded
@pytest.mark.parametrize("memory", ["512MiB", "32MiB"])
def test_groups_that_workers_share_come_out_as_from_one_worker(project, memory):
    """Enough groups to be sharded, and for some of their 32-bit codes to collide."""
    rng = random.Random(5)
    keys = [rng.randrange(400_000) for _ in range(400_000)]
    project.write("in.ndjson", [{"k": rng.choice([k, str(k)]), "n": n} for n, k in enumerate(keys)])
    compute = {"count": "count(*)", "first": "first(n)", "last": "last(n)"}
    summarise(project, {"aggregate": {"by": ["k"], "compute": compute}})
    project.run("--threads", "3", "--memory", memory)
    expected = {}
    for record in project.records("in.ndjson"):
        fresh = {"k": record["k"], "count": 0, "first": record["n"]}
        group = expected.setdefault(int(record["k"]), fresh)
        group.update(count=group["count"] + 1, last=record["n"])
    assert project.records("out.ndjson") == [expected[k] for k in sorted(expected)]
