"""Transforms that a real OpenSearch computes."""

import json
import shutil
import tempfile
import time

import pytest

from support import Server, services, wait_for
from support.search_cluster import Cluster

HOUR_MS = 3_600_000
BY_HOST = {"host": {"terms": {"field": "host"}}}
BY_HOUR = {"hour": {"date_histogram": {"field": "at", "fixed_interval": "1h"}}}
TOTAL = {"total": {"sum": {"field": "n"}}}
SYNC = {"time": {"field": "at", "delay": "1s"}}
BREAKER = {"error": {"type": "circuit_breaking_exception", "reason": "[request] Data too large"}}


@pytest.fixture
def cluster(search_cluster):
    search_cluster.create(search_cluster.source, shards=2, host="keyword", at="date", n="long")
    return search_cluster


def define(project, cluster, url=None, **keys):
    """Writes a transform, and gives a function that runs it until it has caught up."""
    definition = {"source": {"index": cluster.source}, "dest": {"index": cluster.dest}, **keys}
    project.write("t.json", definition)
    flags = ("--drain", "--elasticsearch", url or cluster.url)
    return lambda **options: project.run(*flags, file="t.json", **options)


def status(project, cluster):
    return project.weir("status", "t.json", "--json", "--elasticsearch", cluster.url).json()


def pivot(groups, aggregations=TOTAL):
    return {"group_by": groups, "aggregations": aggregations}


def totals(cluster):
    return {row["host"]: row["total"] for row in cluster.documents(cluster.dest).values()}


@pytest.mark.parametrize("groups", [BY_HOST, BY_HOUR], ids=["entities", "time buckets"])
def test_only_changed_groups_are_computed_and_written(project, cluster, spoiler, groups):
    """The new documents are decades later than `delay` allows."""

    def events(hosts):
        return [{"host": h, "at": "ABCDEFG".index(h) * HOUR_MS + 5, "n": 1} for h in hosts]

    run = define(project, cluster, spoiler.url, pivot=pivot(groups), sync=SYNC)
    cluster.add(cluster.source, events("ABCDEFG"))
    run()
    searches = []
    spoiler.spoil = lambda path, request, _: (
        searches.append(request) if b'"sum"' in request else None
    )
    cluster.add(cluster.source, events("AACG"))
    run()
    rows = sorted((hit["_source"][next(iter(groups))], hit) for hit in cluster.hits(cluster.dest))
    assert [hit["_version"] for _, hit in rows] == [2, 1, 2, 1, 1, 1, 2]
    assert [hit["_source"]["total"] for _, hit in rows] == [3, 1, 2, 1, 1, 1, 2]
    assert searches and all(b'"should"' in search for search in searches)
    checkpoint = status(project, cluster)["checkpoint"]
    run()
    assert status(project, cluster)["checkpoint"] == checkpoint


def test_rows_have_elasticsearchs_ids_shapes_and_mappings(project, cluster):
    cluster.add(cluster.source, [{"host": "0.72.176.46", "at": 1487376000000, "n": 7}, {}])
    aggregations = {
        "n.low": {"min": {"field": "n"}},
        "n.mean": {"avg": {"field": "n"}},
        "last": {"max": {"field": "at"}},
        "_hidden": {"value_count": {"field": "n"}},
        "twice": {"bucket_script": {"buckets_path": {"c": "_hidden"}, "script": "params.c * 2"}},
        "sizes": {"range": {"field": "n", "ranges": [{"to": 1.5}, {"from": 1.5}]}},
        "p": {"percentiles": {"field": "n", "percents": [50, 99.9]}},
    }
    groups = {"host": {"terms": {"field": "host", "missing_bucket": True}}}
    dest = {"index": cluster.dest, "aliases": [{"alias": f"{cluster.prefix}-alias"}]}
    define(project, cluster, pivot=pivot(groups, aggregations), dest=dest)()
    assert cluster.documents(f"{cluster.prefix}-alias") == {
        "MOeHH_cUL5urmartKj-b5UQAAAAAAAAA": {
            "host": "0.72.176.46",
            "n": {"low": 7, "mean": 7.0},
            "last": "2017-02-18T00:00:00.000Z",
            "twice": 2.0,
            "sizes": {"*-1_5": 0, "1_5-*": 1},
            "p": {"50": 7.0, "99_9": 7.0},
        },
        "Xy_cEPawfBodqd3xVPy9vEgAAAAAAAAA": {
            "host": None,
            "n": {"low": None, "mean": None},
            "last": None,
            "twice": 0.0,
            "sizes": {"*-1_5": 0, "1_5-*": 0},
            "p": {"50": None, "99_9": None},
        },
    }
    fields = cluster.call("GET", f"/{cluster.dest}/_mapping")[cluster.dest]["mappings"][
        "properties"
    ]
    assert (fields["host"], fields["last"]) == ({"type": "keyword"}, {"type": "date"})
    assert fields["n"]["properties"] == {"low": {"type": "long"}, "mean": {"type": "double"}}


def test_latest_keeps_the_newer_document_when_an_older_one_follows(project, cluster):
    run = define(project, cluster, latest={"unique_key": ["host"], "sort": "at"}, sync=SYNC)
    for state, at in [("shipped", "2020-03-01T10:05:00Z"), ("paid", "2020-03-01T10:00:00Z")]:
        cluster.add(cluster.source, [{"host": "a", "at": at, "status": state}])
        run()
        assert [row["status"] for row in cluster.documents(cluster.dest).values()] == ["shipped"]


def test_an_update_repairs_its_whole_bucket_and_a_selector_removes_a_row(project, cluster):
    small = {"bucket_selector": {"buckets_path": {"t": "total"}, "script": "params.t < 100"}}
    month = {"m": {"date_histogram": {"field": "at", "calendar_interval": "1M"}}}
    run = define(project, cluster, pivot=pivot(month, {**TOTAL, "small": small}), sync=SYNC)
    cluster.add(cluster.source, {"b": {"at": "2020-03-31T23:59:59Z", "n": 1}})
    for amount, expected in [(1, [2]), (5, [6]), (500, [])]:
        cluster.add(cluster.source, {"a": {"at": "2020-03-01", "n": amount}})
        run()
        assert [row["total"] for row in cluster.documents(cluster.dest).values()] == expected


def test_a_document_that_ages_into_the_query_is_counted(project, cluster):
    source = {"index": cluster.source, "query": {"range": {"at": {"lte": "now-2s"}}}}
    run = define(project, cluster, source=source, pivot=pivot(BY_HOST), sync=SYNC)
    cluster.add(cluster.source, [{"host": "a", "at": int(time.time() * 1000) - 1000, "n": 1}])
    wait_for(lambda: run() and totals(cluster) == {"a": 1})


def test_align_checkpoints_holds_the_open_bucket_back(project, cluster):
    def run(aligned):
        era = {"era": {"date_histogram": {"field": "at", "fixed_interval": "100000d"}}}
        settings = {"align_checkpoints": aligned}
        define(project, cluster, pivot=pivot(era), sync=SYNC, settings=settings)()
        return sorted(row["total"] for row in cluster.documents(cluster.dest).values())

    cluster.add(cluster.source, [{"at": "1960-01-01", "n": 1}, {"at": "2020-01-01", "n": 2}])
    assert run(True) == [1]
    assert run(False) == [1, 2]


def test_retention_removes_old_rows(project, cluster):
    now = int(time.time() * 1000)
    cluster.add(cluster.source, [{"host": "old", "at": 0}, {"host": "new", "at": now}])
    retention = {"time": {"field": "last", "max_age": "1d"}}
    aggregations = {**TOTAL, "last": {"max": {"field": "at"}}}
    define(project, cluster, pivot=pivot(BY_HOST, aggregations), retention_policy=retention)()
    assert list(totals(cluster)) == ["new"]


def test_a_deleted_destination_is_filled_again(project, cluster):
    run = define(project, cluster, pivot=pivot(BY_HOST), sync=SYNC)
    cluster.add(cluster.source, [{"host": host, "at": 0, "n": 1} for host in "ab"])
    run()
    cluster.call("DELETE", f"/{cluster.dest}")
    cluster.add(cluster.source, [{"host": "a", "at": 0, "n": 1}])
    assert "writing them all again" in run().stderr
    assert totals(cluster) == {"a": 2, "b": 1}
    assert "writing them all again" not in run().stderr


def test_a_kill_in_mid_checkpoint_resumes_from_its_cursor(project, cluster, spoiler):
    cluster.add(cluster.source, [{"host": f"h{n:03}", "n": n} for n in range(250)])
    run = define(
        project, cluster, spoiler.url, pivot=pivot(BY_HOST), settings={"max_page_search_size": 10}
    )
    run(env={"WEIR_FAULT": "elasticsearch.after_bulk"}, status=-9)
    assert 0 < len(totals(cluster)) < 250
    searches = []
    spoiler.spoil = lambda path, request, _: searches.append(request) if "_search" in path else None
    run()
    assert all(b'"after"' in search for search in searches)
    assert totals(cluster) == {f"h{n:03}": n for n in range(250)}


def test_a_circuit_breaker_shrinks_the_page_until_the_smallest_fails(project, cluster, spoiler):
    cluster.add(cluster.source, [{"host": f"h{n}", "n": 1} for n in range(50)])

    def break_above(size):
        def spoil(path, request, _):
            if (
                "_search" in path
                and json.loads(request)["aggs"]["groups"]["composite"]["size"] > size
            ):
                return 429, BREAKER
            return None

        spoiler.spoil = spoil

    run = define(project, cluster, spoiler.url, pivot=pivot(BY_HOST))
    break_above(9)
    assert "even a page of 10" in run(status=1).stderr
    assert status(project, cluster)["failures"] == 1
    break_above(40)
    assert "reducing the page" in run().stderr
    assert len(totals(cluster)) == 50


@pytest.mark.soak
def test_a_real_circuit_breaker(project, monkeypatch, request, unique):
    # The limit is the whole node's, so this one is the test's own.
    folder = tempfile.mkdtemp(prefix="weir-breaker-")
    monkeypatch.setenv("WEIR_SERVICE_DIR", folder)
    request.addfinalizer(lambda: shutil.rmtree(folder))
    request.addfinalizer(services.stop_all)
    cluster = Cluster(services.start("opensearch"), unique)
    cluster.create(cluster.source, host="keyword", n="long")
    cluster.add(cluster.source, [{"host": f"h{n}", "n": 1} for n in range(600)])
    costly = {**TOTAL, "kinds": {"cardinality": {"field": "n", "precision_threshold": 40000}}}
    run = define(project, cluster, pivot=pivot(BY_HOST, costly))

    cluster.call(
        "PUT", "/_cluster/settings", {"transient": {"indices.breaker.request.limit": "1kb"}}
    )
    assert "even a page of 10" in run(status=1).stderr
    cluster.call(
        "PUT", "/_cluster/settings", {"transient": {"indices.breaker.request.limit": "20mb"}}
    )
    assert "reducing the page" in run().stderr
    assert len(totals(cluster)) == 600


def test_the_clusters_own_limit_on_buckets_shrinks_the_page(project, cluster):
    cluster.add(cluster.source, [{"host": f"h{n}", "n": list(range(400))} for n in range(170)])
    aggregations = {**TOTAL, "_wide": {"terms": {"field": "n", "size": 400}}}
    run = define(project, cluster, pivot=pivot(BY_HOST, aggregations))
    assert "reducing the page" in run().stderr
    assert len(totals(cluster)) == 170


def test_a_server_drives_the_cluster_and_stops_during_a_request_that_hangs(
    project, cluster, spoiler
):
    flags = ("--elasticsearch", spoiler.url, "--elasticsearch-option", "api_key=c2VjcmV0")
    server = Server(project, *flags).start()
    cluster.add(cluster.source, [{"host": "a", "at": 0, "n": 1}])
    definition = {
        "source": {"index": cluster.source},
        "dest": {"index": cluster.dest},
        "pivot": pivot(BY_HOST),
        "sync": SYNC,
        "frequency": "1s",
    }
    preview = server.post("/_transform/_preview", definition).json()
    assert preview["preview"] == [{"host": "a", "total": 1.0}]
    assert preview["generated_dest_index"]["mappings"]["properties"]["host"] == {"type": "keyword"}
    server.put("/_transform/t", definition)
    server.post("/_transform/t/_start")
    cluster.call("GET", f"/_cluster/health/{cluster.dest}?wait_for_status=green&timeout=100s")
    wait_for(lambda: totals(cluster) == {"a": 1})
    cluster.add(cluster.source, [{"host": "a", "at": 0, "n": 2}])
    wait_for(lambda: totals(cluster) == {"a": 3})
    assert spoiler.authorizations == {"ApiKey c2VjcmV0"}

    hung = []
    spoiler.spoil = lambda path, *_: hung.append(path) or spoiler.HANG
    wait_for(lambda: hung)
    server.post("/_transform/t/_stop?force=true&wait_for_completion=true&timeout=100s")
    assert server.get("/_transform/t/_stats").json()["transforms"][0]["state"] == "stopped"
    server.stop()


def test_a_script_that_fails_is_reported_with_its_cause(project, cluster):
    run = define(project, cluster, pivot=pivot({"k": {"terms": {"script": "unheard_of"}}}))
    assert "cannot resolve symbol [unheard_of]" in run(status=1).stderr
