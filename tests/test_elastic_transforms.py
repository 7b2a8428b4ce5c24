"""The _transform API on embedded indices, through the official client."""

import collections
import contextlib
import http.client
import json
import random
import time

import pytest
from elasticsearch import ApiError

from support import wait_for
from support.elastic import Elastic

SYNC = {"sync": {"time": {"field": "ts"}}, "frequency": "1h"}
HOST = {"host": {"terms": {"field": "host.keyword"}}}
TOTAL = {"total": {"sum": {"field": "n"}}}


@pytest.fixture
def elastic(server):
    return Elastic(server)


def pivot(groups=HOST, aggregations=TOTAL, **rest):
    function = {"group_by": groups, "aggregations": aggregations}
    return {"source": {"index": "events"}, "dest": {"index": "summary"}, "pivot": function, **rest}


def event(host, n=1, ts="2024-01-01T10:00:00Z"):
    return {"host": host, "n": n, "ts": ts}


def totals(elastic, field="host"):
    return {key: row["total"] for key, row in elastic.by(field).items()}


def refused(status, text, call, **arguments):
    with pytest.raises(ApiError) as caught:
        call(**arguments)
    assert text in caught.value.body["error"]["root_cause"][0]["reason"]
    assert caught.value.status_code == caught.value.body["status"] == status


def test_life_cycle(elastic):
    api, t = elastic.transform, {"transform_id": "t"}
    elastic.load([event("a"), event("a", 2), event("b")])
    api.put_transform(**t, body=pivot(**SYNC))
    refused(400, "Transform with id [t] already exists", api.put_transform, **t, body=pivot())
    echoed = api.get_transform(**t)["transforms"][0]
    assert echoed["source"] == {"index": ["events"], "query": {"match_all": {}}}
    assert echoed["sync"]["time"]["delay"] == "60s" and echoed["settings"] == {}
    assert "version" not in api.get_transform(exclude_generated=True)["transforms"][0]
    refused(404, "Transform with id [x] could not be found", api.get_transform, transform_id="x")
    refused(404, "could not be found", api.get_transform, transform_id="x*", allow_no_match=False)
    assert api.get_transform_stats(transform_id="x")["count"] == 0
    assert api.preview_transform(**t)["preview"] == [
        {"host": "a", "total": 3},
        {"host": "b", "total": 1},
    ]
    assert elastic.stats()["state"] == "stopped"

    api.start_transform(**t)
    stats = elastic.wait(1, "started")
    assert (stats["stats"]["documents_processed"], stats["stats"]["documents_indexed"]) == (3, 2)
    assert stats["health"] == {"status": "green"}
    refused(409, "as it is already started", api.start_transform, **t)
    refused(409, "Cannot delete transform [t] as the task is running", api.delete_transform, **t)
    refused(409, "Cannot reset transform [t]", api.reset_transform, **t)
    assert (
        elastic.client.cat.transforms(h="id,s,doci", v=True).body
        == "id s       doci\nt  started 2\n"
    )
    assert elastic.client.cat.transforms(format="json")[0]["checkpoint"] == "1"
    assert api.get_node_stats()["total"]["scheduler"]["registered_transform_count"] == 1
    assert api.upgrade_transforms().body == {"updated": 0, "no_action": 1, "needs_update": 0}

    source = {"index": "events", "query": {"term": {"n": 2}}}
    reply = api.update_transform(**t, source=source, settings={"max_page_search_size": 10})
    assert reply["settings"] == {"max_page_search_size": 10} and reply["description"] == ""
    elastic.wait(2, "started")
    assert totals(elastic) == {"a": 2}

    api.set_upgrade_mode(enabled=True)
    assert elastic.stats()["state"] == "waiting"
    refused(409, "upgrading", api.start_transform, **t)
    api.set_upgrade_mode(enabled=False)
    elastic.wait(state="started")
    refused(400, "cannot set both", api.stop_transform, **t, force=True, wait_for_checkpoint=True)
    api.stop_transform(transform_id="_all", wait_for_completion=True)
    assert elastic.stats()["state"] == "stopped"
    api.reset_transform(**t)
    assert elastic.stats()["checkpointing"]["last"] == {"checkpoint": 0}
    assert not any(elastic.stats()["stats"].values())
    assert not elastic.client.indices.exists(index="summary")
    api.start_transform(**t)
    elastic.wait(1, "started")
    assert totals(elastic) == {"a": 2}
    api.delete_transform(**t, force=True, delete_dest_index=True)
    assert api.get_transform()["count"] == 0 and not elastic.client.indices.exists(index="summary")
    elastic.start(pivot())
    assert totals(elastic) == {"a": 3, "b": 1}


BAD = [
    (pivot({"g": {"terms": {"field": "n", "x": 1}}}), "[data_frame_terms_group] unknown field [x]"),
    (pivot(latest={"unique_key": ["n"], "sort": "n"}), "must specify exactly 1 function"),
    (pivot(frequency="2h"), "highest permitted [frequency] is [1h]"),
    (pivot(version="1"), "Found [version], not allowed for strict parsing"),
    (pivot(id="other"), "Inconsistent id"),
    (pivot(dest={"index": "X"}), "Destination index [X] must be lowercase"),
    (pivot(dest={"index": "d", "pipeline": "p"}), "Pipeline with id [p] could not be found"),
    (
        pivot(source={"index": "s*"}),
        "Destination index [summary] is included in source expression [s*]",
    ),
    (pivot(source={"index": "x"}), "Validation Failed: 1: no such index [x];"),
    (
        pivot(settings={"max_page_search_size": 5}),
        "settings.max_page_search_size [5] is out of range",
    ),
    (pivot(settings={"unattended": True, "num_failure_retries": 1}), "in unattended mode"),
    (pivot(retention_policy={"time": {"field": "f", "max_age": "10s"}}), "60s, found [10s]"),
    (pivot(HOST, {"host": TOTAL["total"]}), "duplicate field [host] detected"),
    (pivot(HOST, {"host.a": TOTAL["total"]}), "field [host] cannot be both an object and a field"),
    (pivot(HOST, {"a": {"scripted_metric": {}}}), "Unsupported aggregation type [scripted_metric]"),
    (
        pivot(HOST, {"a": {"bucket_script": {"buckets_path": {"x": "a"}, "script": "1"}}}),
        "path [a]",
    ),
    (pivot({"g": {"geotile_grid": {"field": "n"}}}), "[geotile_grid] is not supported"),
    (pivot({"g": {"terms": {"field": "host"}}}), "Fielddata is disabled on [host]"),
    (pivot(HOST, {"a": {"terms": {"field": "n", "order": {"_key": "up"}}}}), "not take [up]"),
    (pivot({"g": {"terms": {"script": "doc['n'].value / 0"}}}), "1: runtime error: / by zero"),
    (
        pivot(
            {"day": {"date_histogram": {"field": "ts", "fixed_interval": "1d"}}},
            settings={"align_checkpoints": True},
            **SYNC,
        ),
        "[align_checkpoints] is not supported",
    ),
]


def test_bad_definitions(elastic):
    elastic.load([event("a")])
    put = elastic.transform.put_transform
    for body, text in BAD:
        refused(400, text, put, transform_id="t", body=body)
    refused(400, "must start and end with alphanumeric", put, transform_id="t-", body=pivot())
    put(transform_id="t", body=pivot(source={"index": "x"}), defer_validation=True)
    refused(400, "no such index [x]", elastic.transform.start_transform, transform_id="t")


def of_n(kind, **options):
    return {kind: {"field": "n", **options}}


AGGREGATIONS = {
    "avg": (of_n("avg"), 4.0),
    "nested.max": (of_n("max"), 10),
    "count": (of_n("value_count"), 4),
    "distinct": ({"cardinality": {"field": "tag.keyword"}}, 2),
    "last": ({"max": {"field": "ts"}}, "2024-01-03T00:00:00.000Z"),
    "weighted": (
        {"weighted_avg": {"value": {"field": "n"}, "weight": {"field": "n"}}},
        (1 + 4 + 9 + 30) / 9,
    ),
    "deviation": (of_n("median_absolute_deviation"), 1.0),
    "p": (of_n("percentiles", percents=[50, 100]), {"50": 2.5, "100": 10.0}),
    "stats": (of_n("stats"), {"count": 4.0, "min": 1.0, "max": 10.0, "avg": 4.0, "sum": 16.0}),
    "box": (
        of_n("boxplot"),
        {"min": 1.0, "max": 10.0, "q1": 1.75, "q2": 2.5, "q3": 4.75, "lower": 1.0, "upper": 3.0},
    ),
    "top": ({"top_metrics": {"metrics": {"field": "n"}, "sort": {"ts": "asc"}}}, {"n": "1"}),
    "ratio": (
        {
            "bucket_script": {
                "buckets_path": {"a": "x>s", "b": "_e[variance]"},
                "script": "params.a / params.b",
            }
        },
        3 / 12.5,
    ),
    "x": ({"filter": {"term": {"tag": "x"}}, "aggs": {"s": of_n("sum")}}, {"s": 3.0}),
    "untagged": ({"missing": {"field": "tag.keyword"}}, 1),
    "tags": ({"terms": {"field": "tag.keyword"}}, {"x": 2, "y": 1}),
    "rare": ({"rare_terms": {"field": "tag.keyword"}}, {"y": 1}),
    "ranges": (of_n("range", ranges=[{"to": 1.5}, {"from": 1.5}]), {"*-1_5": 1, "1_5-*": 2}),
}


def test_aggregations(elastic):
    elastic.load(
        [
            {**event("a", 1), "tag": "x"},
            {**event("a", 2, "2024-01-02"), "tag": ["x", "y"]},
            event("a", [10, 3], "2024-01-03"),
            {"host": "b"},
        ]
    )
    aggregations = {name: body for name, (body, _) in AGGREGATIONS.items()}
    elastic.start(pivot(HOST, {**aggregations, "min": of_n("min"), "_e": of_n("extended_stats")}))
    rows = elastic.by("host")
    expected = {name: value for name, (_, value) in AGGREGATIONS.items()}
    expected.update(host="a", min=1, nested={"max": expected.pop("nested.max")})
    assert json.dumps(rows["a"], sort_keys=True) == json.dumps(expected, sort_keys=True)
    lacking = rows["b"]
    assert (lacking["min"], lacking["nested"]["max"], lacking["avg"]) == (None, None, None)
    assert lacking["stats"] == {"count": 0, "sum": 0} and "ratio" not in lacking
    mappings = elastic.client.indices.get_mapping(index="summary")["summary"]["mappings"]
    types = {name: mappings["properties"][name]["type"] for name in ("host", "min", "last", "tags")}
    assert types == {"host": "keyword", "min": "long", "last": "date", "tags": "flattened"}


def test_groups(elastic):
    elastic.load(
        [event(["a", "b"], 7, "2024-03-31T23:30:00Z"), {"n": -1, "ts": "2024-03-31T12:00:00Z"}]
    )

    def keys(group, **rest):
        body = pivot({"k": group}, **rest)
        return [row["k"] for row in elastic.transform.preview_transform(body=body)["preview"]]

    def dates(**options):
        return keys({"date_histogram": {"field": "ts", **options}})

    assert keys({"terms": {"field": "host.keyword", "missing_bucket": True}}) == [None, "a", "b"]
    assert keys(of_n("histogram", interval=5)) == [-5, 5]
    assert keys({"terms": {"script": "doc['n'].value > 0 ? 'up' : 'down'"}}) == ["down", "up"]
    runtime = {"twice": {"type": "long", "script": "emit(doc['n'].value * 2)"}}
    source = {"index": "events", "runtime_mappings": runtime}
    assert keys({"terms": {"field": "twice"}}, source=source) == [-2, 14]
    berlin = dates(calendar_interval="day", time_zone="Europe/Berlin")
    assert berlin == ["2024-03-30T23:00:00.000Z", "2024-03-31T22:00:00.000Z"]
    assert dates(calendar_interval="1w") == ["2024-03-25T00:00:00.000Z"]
    assert dates(fixed_interval="24h", offset="+6h") == ["2024-03-31T06:00:00.000Z"]
    year = {"date_histogram": {"field": "ts", "calendar_interval": "year"}}
    assert keys(year, settings={"dates_as_epoch_millis": True}) == [1704067200000]


IDS = [
    ({"a": "0.72.176.46"}, "MOeHH_cUL5urmartKj-b5UQAAAAAAAAA"),
    ({"a": None}, "Xy_cEPawfBodqd3xVPy9vEgAAAAAAAAA"),
    ({"a": ""}, "XzdWI9l_uAKr8gPeenBUZYAAAAAAAAAA"),
    ({"a": 42}, "AHtbr9OxEEaAjYqo40JPoyYAAAAAAAAA"),
    ({"a": 1.5}, "P91B2Tn15sxzfMW7Kjtc5jwAAAAAAAAA"),
    ({"a": True}, "Abb8gkhhoMEbfmWA9lU9LIMAAAAAAAAA"),
    ({"b": "2017-02-18", "a": "foo"}, "ZgAnoUl41KinGPTnoVoOZZpWAAAAAAAA"),
    ({name: name for name in "abcdefg"}, "YWJjZGVmTaXBoh0EcYTiEoapnDXmPQAA"),
]


def test_ids(elastic):
    for number, (document, expected) in enumerate(IDS):
        elastic.load([document], f"in{number}")
        texts = {
            name for name, value in document.items() if isinstance(value, str) and "-" not in value
        }
        groups = {
            name: {"terms": {"field": name + ".keyword" * (name in texts), "missing_bucket": True}}
            for name in document
        }
        ends = {"source": {"index": f"in{number}"}, "dest": {"index": f"out{number}"}}
        elastic.start(pivot(groups, **ends), f"t{number}")
        assert list(elastic.rows(f"out{number}")) == [expected], document


@pytest.mark.parametrize("key", ["host", "day"])
def test_only_changed_rows_are_written(elastic, key):
    def events(hosts):
        return [event(host, 1, f"2024-01-0{'ABCDEFG'.index(host) + 1}") for host in hosts]

    elastic.load(events("ABCDEFG"))
    days = {"day": {"date_histogram": {"field": "ts", "calendar_interval": "1d"}}}
    elastic.start(pivot(HOST if key == "host" else days, **SYNC))
    elastic.transform.schedule_now_transform(transform_id="t")
    elastic.load(events("ACG"))
    stats = elastic.advance(2)
    assert stats["stats"]["documents_indexed"] == 7 + 3
    assert [total for _, total in sorted(totals(elastic, key).items())] == [2, 1, 2, 1, 1, 1, 2]
    versions = [elastic.client.get(index="summary", id=id)["_version"] for id in elastic.rows()]
    assert sorted(versions) == [1, 1, 1, 1, 2, 2, 2]
    elastic.transform.schedule_now_transform(transform_id="t")
    elastic.transform.stop_transform(transform_id="t", wait_for_completion=True)
    assert elastic.server.get("/_weir/pipelines/t").json()["checkpoint"] == 2


def test_stats_count_the_work_done_and_outlast_a_restart(elastic):
    elastic.load([event(f"h{n % 4}") for n in range(25)])
    stats = elastic.start(pivot(settings={"max_page_search_size": 10}, **SYNC))["stats"]
    assert (stats["pages_processed"], stats["index_total"], stats["trigger_count"]) == (3, 1, 1)
    assert stats["search_total"] >= 3 and stats["processing_total"] >= 3
    assert stats["exponential_avg_documents_processed"] == stats["documents_processed"] == 25
    elastic.transform.schedule_now_transform(transform_id="t")
    wait_for(lambda: elastic.stats()["stats"]["trigger_count"] == 2)
    elastic.transform.stop_transform(transform_id="t", wait_for_completion=True)
    before = elastic.stats()
    assert (
        before["checkpointing"]["last_search_time"]
        >= (before["checkpointing"]["last"]["timestamp_millis"])
    )
    assert before["checkpointing"]["last"]["checkpoint"] == 1
    elastic.server.restart()
    elastic.connect()
    assert elastic.stats() == before

    cat = elastic.client.cat.transforms
    took = before["stats"]["index_time_in_ms"]
    assert cat(h="itime", format="json")[0] == {"itime": f"{took}ms"}
    assert cat(h="itime", format="json", time="micros")[0] == {"itime": str(took * 1000)}
    refused(400, "unknown column [size]", cat, s="size")


def test_docs_per_second_slows_the_reading(elastic):
    elastic.load([event("a")] * 30)
    started = time.monotonic()
    elastic.start(pivot(settings={"docs_per_second": 60, "max_page_search_size": 10}))
    assert time.monotonic() - started >= 20 / 60  # The wait comes before each page but the first.
    assert totals(elastic) == {"a": 30}

    slow = pivot(settings={"docs_per_second": 0.001, "max_page_search_size": 10})
    elastic.transform.put_transform(transform_id="slow", body={**slow, "dest": {"index": "slow"}})
    elastic.transform.start_transform(transform_id="slow")
    wait_for(lambda: elastic.stats("slow")["stats"]["search_total"] == 2)
    assert elastic.stats("slow")["state"] == "indexing"
    elastic.transform.stop_transform(transform_id="slow", force=True, wait_for_completion=True)
    assert elastic.rows("slow") == {}


def test_latest_ignores_an_older_arrival(elastic):
    shipped = {"order": 1, "state": "shipped", "ts": "2024-01-01T10:05:00Z"}
    elastic.load({"s": {**shipped, "_private": 1}})
    body = pivot(latest={"unique_key": ["order"], "sort": "ts"}, **SYNC)
    del body["pivot"]
    elastic.start(body)
    elastic.load([{"order": 1, "state": "paid", "ts": "2024-01-01T10:00:00Z"}])
    elastic.advance(2)
    assert list(elastic.rows().values()) == [shipped]
    elastic.client.delete(index="events", id="s")
    elastic.advance(3)
    assert elastic.by("order")[1]["state"] == "paid"


def test_late_updated_and_deleted_documents(elastic):
    elastic.load({"1": event("a", 1), "2": event("a", 2), "3": event("a", 4, "2024-01-02")})
    days = {"day": {"date_histogram": {"field": "ts", "fixed_interval": "1d"}}}
    elastic.start(pivot(days, **SYNC))
    first, second = "2024-01-01T00:00:00.000Z", "2024-01-02T00:00:00.000Z"
    elastic.load([event("a", 8)])
    elastic.advance(2)
    assert totals(elastic, "day") == {first: 11, second: 4}
    elastic.client.update(index="events", id="1", doc={"n": 16})
    elastic.advance(3)
    assert totals(elastic, "day") == {first: 26, second: 4}
    elastic.client.delete(index="events", id="3")
    assert elastic.advance(4)["stats"]["documents_deleted"] == 1
    assert totals(elastic, "day") == {first: 26}


def test_the_clock_ages_documents_in_and_rows_out(elastic):
    now_ms = int(time.time() * 1000)
    elastic.load([event("old"), event("new", 1, now_ms), event("expiring", 1, now_ms - 58_000)])
    body = pivot(
        HOST,
        {**TOTAL, "last": {"max": {"field": "ts"}}},
        source={"index": "events", "query": {"range": {"ts": {"lte": "now-2s"}}}},
        retention_policy={"time": {"field": "last", "max_age": "60s"}},
        **{**SYNC, "frequency": "1s"},
    )
    elastic.start(body)
    wait_for(lambda: totals(elastic) == {"new": 1})


def test_destination_pipeline_aliases_and_from(elastic):
    client = elastic.client
    elastic.load([event("a"), event("b"), event("b", 2, "2024-06-01")])
    client.ingest.put_pipeline(id="p", processors=[{"uppercase": {"field": "host"}}])
    client.indices.create(index="older", aliases={"current": {}})
    aliases = [{"alias": "current", "move_on_creation": True}]
    body = pivot(dest={"index": "summary", "pipeline": "p", "aliases": aliases}, **SYNC)
    assert elastic.transform.preview_transform(body=body)["preview"][0]["host"] == "A"
    elastic.transform.put_transform(transform_id="t", body=body)
    elastic.transform.start_transform(transform_id="t", from_="2024-05-01")
    elastic.wait(1, "started")
    assert list(client.indices.get_alias(name="current")) == ["summary"]
    assert totals(elastic) == {"B": 3}


def test_a_missing_index_fails_at_once_unless_unattended(elastic):
    api = elastic.transform
    elastic.load([event("a")])
    elastic.start(pivot(**SYNC))
    elastic.client.indices.delete(index="events")
    api.schedule_now_transform(transform_id="t")
    stats = elastic.wait(state="failed")
    assert "no such index [events]" in stats["reason"] and stats["health"]["status"] == "red"
    refused(409, "as it is in a failed state", api.start_transform, transform_id="t")
    refused(409, "as it is in a failed state", api.stop_transform, transform_id="t")
    api.stop_transform(transform_id="t", force=True, wait_for_completion=True)
    api.update_transform(transform_id="t", settings={"unattended": True}, defer_validation=True)
    api.start_transform(transform_id="t")
    wait_for(lambda: elastic.stats()["health"].get("issues"))
    elastic.load([event("b")])
    api.schedule_now_transform(transform_id="t")
    wait_for(lambda: totals(elastic) == {"b": 1})


def test_a_lost_destination_is_filled_again(elastic):
    indices = elastic.client.indices
    elastic.load([event("a"), event("b")])
    elastic.start(pivot(**SYNC))
    mappings = indices.get_mapping(index="summary")["summary"]["mappings"]["properties"]
    indices.delete(index="summary")
    elastic.load([event("a")])
    elastic.advance(2)
    assert totals(elastic) == {"a": 2, "b": 1}
    assert indices.get_mapping(index="summary")["summary"]["mappings"]["properties"] == mappings
    assert "writing them all again" in elastic.server.process.stderr

    # With no new document, and an index that someone else has made.
    indices.delete(index="summary")
    indices.create(index="summary")
    elastic.advance(3)
    assert totals(elastic) == {"a": 2, "b": 1}

    elastic.transform.update_transform(transform_id="t", dest={"index": "other"})
    elastic.wait(4, "started")
    assert elastic.rows("other") == elastic.rows()


def test_a_destination_lost_after_the_seal_is_filled_again(elastic):
    elastic.load([event("a"), event("b")])
    elastic.start(pivot(**SYNC))
    elastic.transform.stop_transform(transform_id="t", wait_for_completion=True)
    elastic.load([event("a")])
    elastic.server.restart(env={"WEIR_FAULT": "seal.after_commit=irrecoverable"})
    elastic.connect()
    elastic.transform.start_transform(transform_id="t")
    elastic.wait(state="failed")
    elastic.transform.stop_transform(transform_id="t", force=True, wait_for_completion=True)
    elastic.client.indices.delete(index="summary")
    elastic.transform.start_transform(transform_id="t")
    elastic.wait(3, "started")
    assert totals(elastic) == {"a": 2, "b": 1}


def test_a_new_write_index_behind_an_alias_gets_only_changes(elastic):
    indices = elastic.client.indices
    elastic.load([event("a"), event("b")])
    indices.create(index="first", aliases={"summary": {}})
    elastic.start(pivot(**SYNC))
    indices.create(index="second", aliases={"summary": {"is_write_index": True}})
    elastic.load([event("c")])
    elastic.advance(2)
    assert list(elastic.by("host", "second")) == ["c"]


def test_temporary_failures_are_retried_up_to_the_limit(elastic):
    elastic.load([event("a")])
    elastic.server.restart(env={"WEIR_FAULT": "index.commit:1+=temporary"})
    elastic.connect()
    elastic.transform.put_transform(
        transform_id="t", body=pivot(settings={"num_failure_retries": 2})
    )
    elastic.transform.start_transform(transform_id="t")
    stats = elastic.wait(state="failed")
    assert stats["health"]["issues"][0]["count"] == 2
    assert stats["checkpointing"]["last"]["checkpoint"] == 0 and elastic.rows() == {}
    assert stats["checkpointing"]["next"] == {
        "checkpoint": 1,
        "checkpoint_progress": {"docs_processed": 1, "docs_indexed": 0},
    }
    assert (stats["stats"]["index_failures"], stats["stats"]["search_failures"]) == (2, 0)


@pytest.mark.parametrize("point", ["run.read", "index.commit", "index.committed"])
def test_a_kill_in_mid_checkpoint(elastic, point):
    elastic.load([event("a")])
    elastic.start(pivot(**SYNC))
    elastic.transform.stop_transform(transform_id="t", wait_for_completion=True)
    elastic.load([event("a"), event("b")])
    server = elastic.server.restart(env={"WEIR_FAULT": point})
    with contextlib.suppress(OSError, http.client.HTTPException):
        server.post("/_transform/t/_start")
    server.process.wait(status=-9)
    server.start()
    elastic.connect()
    elastic.wait(2, "started")
    assert totals(elastic) == {"a": 2, "b": 1}
    assert sorted(
        elastic.client.get(index="summary", id=id)["_version"] for id in elastic.rows()
    ) == [1, 2]


@pytest.mark.threaded
def test_changes_add_up_to_a_full_recompute(elastic):
    chance, documents = random.Random(5), {}
    elastic.load({"0": event("0", 0)})
    documents["0"] = event("0", 0)
    elastic.start(pivot(settings={"max_page_search_size": 10}, **SYNC))
    for checkpoint in range(2, 7):
        lines = []
        for _ in range(400):
            id = str(chance.randrange(600))
            documents.pop(id, None)
            if chance.random() < 0.3:
                lines.append({"delete": {"_id": id}})
                continue
            documents[id] = event(
                [str(chance.randrange(400)) for _ in range(2)], chance.randrange(99)
            )
            lines += [{"index": {"_id": id}}, documents[id]]
        elastic.client.bulk(index="events", operations=lines)
        elastic.advance(checkpoint)
        expected = collections.Counter()
        for document in documents.values():
            expected.update(dict.fromkeys(document["host"], document["n"]))
        assert totals(elastic) == dict(expected)


def spoilt(tree):
    """Copies of the tree, each with one value replaced by one of another kind."""
    yield from (None, [], [[1]], {}, {"": {}}, "", -1e300)
    if isinstance(tree, dict):
        yield from ({**tree, key: bad} for key in tree for bad in spoilt(tree[key]))
    if isinstance(tree, list):
        yield from ([bad, *tree[1:]] for bad in spoilt(tree[0]))


def test_misshapen_bodies_are_answered(elastic):
    elastic.load([{**event("a"), "tag": "x"}])
    runtime = {"r": {"type": "long", "script": "emit(1)"}}
    query = {
        "bool": {"should": [{"range": {"ts": {"lt": "now"}}}], "filter": {"match": {"tag": "x"}}}
    }
    source = {"index": ["events"], "query": query, "runtime_mappings": runtime}
    day = {
        "date_histogram": {"field": "ts", "fixed_interval": "1d", "time_zone": 1, "offset": "1h"}
    }
    dest = {"index": "d", "aliases": [{"alias": "x"}]}
    named = {name: AGGREGATIONS[name][0] for name in ("weighted", "p", "top", "x", "ranges")}
    named["terms"] = of_n("terms", order={"_key": "asc"}, missing=1)
    named["script"] = {"bucket_script": {"buckets_path": {"a": "x>s"}, "script": "params.a"}}
    properties = {"a": {"type": "date", "format": "yyyy", "fields": {"b": {"type": "long"}}}}
    requests = [
        (
            "POST",
            "/_transform/_preview",
            pivot({"day": day}, named, source=source, dest=dest, **SYNC),
        ),
        (
            "POST",
            "/_search",
            {"runtime_mappings": runtime, "sort": [{"r": "asc"}], "search_after": [0]},
        ),
        ("PUT", "/events/_mapping", {"properties": properties, "dynamic": True}),
        ("POST", "/_aliases", {"actions": [{"add": {"index": "events", "alias": "e"}}]}),
    ]
    for method, path, body in requests:
        elastic.server.request(method, path, body)
        for bad in spoilt(body):
            elastic.server.request(method, path, json.dumps(bad), status=(200, 400, 404))
