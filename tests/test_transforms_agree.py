"""Random transforms give the same rows on embedded indices as on OpenSearch."""

import itertools
import math
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import repeats, wait_for

TYPES = {
    "host": "keyword",
    "tags": "keyword",
    "at": "date",
    "n": "long",
    "x": "double",
    "ok": "boolean",
}
START_MS = 1_584_835_200_000  # 2020-03-22, a week before Europe's clocks changed.


def documents():
    rng = random.Random(5)
    for number in range(120):
        document = {
            "host": rng.choice(["a", "b", "é", ""]),
            "tags": rng.sample(["red", "green", "blue"], rng.randint(0, 3)),
            "n": rng.randint(-20, 20),
            "x": rng.randint(-40, 40) / 4,
            "ok": rng.random() < 0.5,
        }
        at = START_MS + number * 10_800_000 + rng.randrange(10_000_000)
        yield {"at": at, **{name: v for name, v in document.items() if rng.random() < 0.85}}


def one(kind, **options):
    """{kind: options}, in which a list is a choice, and None leaves the option out."""
    chosen = st.fixed_dictionaries({k: st.sampled_from(v) for k, v in options.items()})
    return chosen.map(lambda c: {kind: {k: v for k, v in c.items() if v is not None}})


MAYBE, ZONES, NUMBERS = [None, True], [None, "Europe/Berlin", "-03:30"], ["n", "x"]
GROUP = st.one_of(
    one("terms", field=["host", "tags", "n", "x", "ok"], missing_bucket=MAYBE),
    one("histogram", field=NUMBERS, interval=[5, 10], missing_bucket=MAYBE),
    one("date_histogram", field=["at"], calendar_interval=["1d", "week", "1M"], time_zone=ZONES),
    one("date_histogram", field=["at"], fixed_interval=["12h", "2d"]),
)
QUERY = st.sampled_from(
    [
        {"match_all": {}},
        {"term": {"tags": "red"}},
        {"range": {"n": {"gt": -5, "lte": 12}}},
        {"range": {"at": {"gte": "2020-03-25||/d"}}},
        {"bool": {"must_not": {"exists": {"field": "x"}}}},
        {"bool": {"should": [{"prefix": {"tags": "gr"}}, {"terms": {"host": ["a", "é"]}}]}},
    ]
)
METRIC = st.one_of(
    *(one(kind, field=NUMBERS) for kind in ("sum", "avg", "stats")),
    *(one(kind, field=[*NUMBERS, "at"]) for kind in ("min", "max")),
    *(one(kind, field=["n", "tags"]) for kind in ("value_count", "cardinality")),
)
BUCKETS = st.one_of(
    QUERY.map(lambda query: {"filter": query}),
    one("missing", field=["x"]),
    one("terms", field=["tags", "ok"]),
    one("range", field=NUMBERS, ranges=[[{"to": 0}, {"from": 0, "to": 2.5}, {"from": 2.5}]]),
)
NESTED = st.builds(lambda outer, inner: {**outer, "aggs": {"inner": inner}}, BUCKETS, METRIC)


def named(prefix, strategy, most):
    items = st.lists(strategy, min_size=1, max_size=most)
    return items.map(lambda chosen: {f"{prefix}{n}": item for n, item in enumerate(chosen)})


PIVOT = st.fixed_dictionaries(
    {"group_by": named("g", GROUP, 2), "aggregations": named("m", METRIC | BUCKETS | NESTED, 5)}
)
LATEST = st.fixed_dictionaries(
    {"unique_key": st.sampled_from([["host"], ["ok", "n"]]), "sort": st.just("at")}
)
FUNCTION = st.fixed_dictionaries({"pivot": PIVOT}) | st.fixed_dictionaries({"latest": LATEST})


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    return round(value, 6) if isinstance(value, float) else value


@pytest.fixture
def both(project, server, search_cluster):
    """A function that gives a transform's rows on embedded indices, and on OpenSearch."""
    source, numbers = search_cluster.source, itertools.count()
    search_cluster.create(source, shards=2, **TYPES)
    search_cluster.add(source, list(documents()))
    server.put(
        f"/{source}", {"mappings": {"properties": {k: {"type": v} for k, v in TYPES.items()}}}
    )
    server.post(f"/{source}/_bulk", [line for d in documents() for line in ({"index": {}}, d)])

    def run(function, query=None):
        name = f"{search_cluster.dest}{next(numbers)}"
        definition = {
            "source": {"index": source, "query": query or {"match_all": {}}},
            "dest": {"index": name},
            **function,
        }
        server.put(f"/_transform/{name}", definition)
        server.post(f"/_transform/{name}/_start")
        project.write(f"{name}.json", definition)
        project.run("--elasticsearch", search_cluster.url, file=f"{name}.json")

        def has_stopped():
            stats = server.get(f"/_transform/{name}/_stats").json()["transforms"][0]
            assert stats["state"] != "failed", stats
            return stats["state"] == "stopped"

        wait_for(has_stopped)
        hits = server.get(f"/{name}/_search?size=10000").json()["hits"]["hits"]
        remote = search_cluster.documents(name)
        search_cluster.call("DELETE", f"/{name}")
        return rounded({hit["_id"]: hit["_source"] for hit in hits}), rounded(remote)

    return run


@pytest.mark.parametrize("examples", [16, pytest.param(300, marks=pytest.mark.soak)])
def test_embedded_indices_and_opensearch_agree(both, examples):
    @settings(max_examples=repeats(examples))
    @given(FUNCTION, QUERY)
    def check(function, query):
        embedded, remote = both(function, query)
        assert embedded == remote

    check()


def pivot(group, **aggregations):
    return {"pivot": {"group_by": {"key": group}, "aggregations": aggregations}}


def test_percentiles_agree_to_within_one_rank(both):
    """OpenSearch's sketch gives a value of the data, where Weir interpolates between two."""
    percents = [0, 1, 25, 50, 99.9, 100]
    function = pivot(
        {"terms": {"field": "ok"}}, p={"percentiles": {"field": "x", "percents": percents}}
    )
    embedded, remote = both(function)
    assert embedded.keys() == remote.keys() and len(embedded) == 2
    for id, row in embedded.items():
        values = sorted(d["x"] for d in documents() if d.get("ok") == row["key"] and "x" in d)
        assert row["p"].keys() == remote[id]["p"].keys()
        for percent, name in zip(percents, row["p"], strict=True):
            place = percent / 100 * (len(values) - 1)
            low, high = values[math.floor(place)], values[math.ceil(place)]
            assert row["p"][name] == pytest.approx(low + (high - low) * (place % 1), abs=1e-6)
            assert low <= remote[id]["p"][name] <= high


# OpenSearch limits how many scripts it compiles in a minute, so one script joins many expressions.
EXPRESSIONS = """
    n / 3; n % 3; -n * 2 - 1; n / 4.0; x % 2; (int) x; (long) (x * 3); n > x; n == 0 || !ok
    Math.abs(n); Math.max(n, x); Math.min(n, 0); Math.round(x); Math.floor(x); Math.ceil(x)
    Math.pow(n, 2); Math.sqrt(n * n); x / 0; x * 1e7; x / 1e4; Double.isNaN(x / x); n > 0 ? 'up' : 'down'
    host.length(); host.isEmpty(); host.toUpperCase(); host.equalsIgnoreCase('A'); host == 'a'
    (host + 'xyx').indexOf('x'); (host + 'xyx').lastIndexOf('x'); (host + 'xy').substring(1)
    (host + 'xy').replace('x', '--'); (' ' + host).trim(); (host + ',b').splitOnToken(',')[0]
    host.startsWith('é'); host.endsWith('b'); host.contains('a'); Long.parseLong('' + n) + 1
    Double.parseDouble('' + x); doc['tags'].size(); doc['tags'].empty; doc['tags'].contains('red')
    all; doc.containsKey('absent'); params.step + n; params.absent ?: 'none'; params.absent?.trim()
    at.year; at.monthValue; at.dayOfMonth; at.dayOfYear; at.hour; at.minute; at.second
    at.toEpochSecond(); at.toInstant().toEpochMilli(); host instanceof String; [1, 2][1]
"""
LOCALS = """
    long n = doc['n'].size() == 0 ? 0 : doc['n'].value;
    double x = doc['x'].empty ? 0.5 : doc['x'][0];
    boolean ok = !doc['ok'].empty && doc['ok'].value;
    String host = '?'; if (!doc['host'].empty) { host = doc['host'].value }
    def at = doc['at'].value;
    String all = ''; for (def tag : doc['tags']) { all += tag }
"""
COUNT = {"value_count": {"field": "at"}}


def test_script_expressions_agree(both):
    expressions = [part.strip() for part in re.split(r"[;\n]", EXPRESSIONS) if part.strip()]
    source = LOCALS + "return '' + " + " + '|' + ".join(f"({part})" for part in expressions)
    script = {"source": source, "params": {"step": 7}}
    results = both(pivot({"terms": {"script": script}}, count=COUNT))
    embedded, remote = (
        [dict(zip(expressions, row["key"].split("|"), strict=True)) for row in rows.values()]
        for rows in results
    )
    assert len(embedded) == len(remote) == 120
    for rows in (embedded, remote):
        rows.sort(key=lambda row: row["at.toInstant().toEpochMilli()"])
    for ours, theirs in zip(embedded, remote, strict=True):
        assert ours == theirs


def test_scripts_in_groups_metrics_and_buckets_agree(both):
    def bucket(kind, script, policy="skip", **paths):
        return {kind: {"buckets_path": paths, "script": script, "gap_policy": policy}}

    number = "doc['n'].empty ? 0 : doc['n'].value"
    red = {"filter": {"term": {"tags": "red"}}}
    aggregations = {
        "sum": {"sum": {"script": number}},
        "red": {**red, "aggs": {"mean": {"avg": {"field": "x"}}, "sum": {"sum": {"field": "x"}}}},
        "stats": {"stats": {"field": "x"}},
        "share": bucket("bucket_script", "params.a / params.b", a="red>_count", b="_count"),
        "skipped": bucket("bucket_script", "params.a / params.b", a="red>mean", b="stats.count"),
        "empty": bucket("bucket_script", "params.a + 1", a="red>sum"),
        "zeroed": bucket("bucket_script", "params.a + 1", "insert_zeros", a="red>mean"),
        "chained": bucket("bucket_script", "params.a + 1", a="share"),
        "kept": bucket("bucket_selector", "params.a > 1", a="_count"),
    }
    for group in ({"terms": {"script": number}}, {"histogram": {"script": number, "interval": 2}}):
        embedded, remote = both(pivot(group, **aggregations))
        assert embedded and embedded == remote
