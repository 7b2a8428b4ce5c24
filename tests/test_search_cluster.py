"""The elasticsearch origin and destination, on a real OpenSearch."""

import ssl
import subprocess
import time

import pytest

from support import require_tool
from support.search_cluster import SpoilingProxy

TYPES = {"host": "keyword", "at": "date", "n": "long"}


def file_into(project, url, index, processors=(), **options):
    project.pipeline(
        retry_delay="1ms",
        origins=[{"file": {"path": "in.ndjson"}}],
        processors=list(processors),
        destinations=[{"elasticsearch": {"url": url, "index": index, **options}}],
    )


def test_the_origin_reads_each_write_once_from_every_shard(project, search_cluster):
    search_cluster.create(search_cluster.source, shards=3, **TYPES)
    search_cluster.add(search_cluster.source, {f"d{n}": {"n": n} for n in range(12)})
    source = {
        "url": search_cluster.url,
        "index": search_cluster.source,
        "query": {"range": {"n": {"gte": 2}}},
    }
    project.pipeline(
        origins=[{"elasticsearch": {**source, "max_batch_size": 4}}], destinations=[{"stdout": {}}]
    )
    first = project.run().records()
    assert len(first) == 4
    assert sorted(r["n"] for r in first + project.run("--drain").records()) == list(range(2, 12))
    search_cluster.add(search_cluster.source, {"d5": {"n": 2882429806056571124}})
    assert [r["n"] for r in project.run("--drain").records()] == [2882429806056571124]
    assert project.run("--drain").records() == []


def test_sync_holds_a_document_back_until_its_time_and_misses_no_late_one(project, search_cluster):
    search_cluster.create(search_cluster.source, **TYPES)

    def read(delay):
        source = {"url": search_cluster.url, "index": search_cluster.source}
        origin = {"elasticsearch": {**source, "sync": {"field": "at", "delay": delay}}}
        project.pipeline(origins=[origin], destinations=[{"stdout": {}}])
        return [record["n"] for record in project.run().records()]

    now = int(time.time() * 1000)
    search_cluster.add(search_cluster.source, [{"n": 1, "at": 0}, {"n": 2, "at": now - 60_000}])
    assert read("1d") == [1]
    search_cluster.add(search_cluster.source, [{"n": 3, "at": 0}])
    assert [read("1d"), read("1s"), read("1s")] == [[3], [2], []]


def test_appends_are_not_doubled_by_a_kill_or_a_refused_item(project, search_cluster, spoiler):
    refusals = [{"index": {"status": 429, "error": {"type": "rejected_execution_exception"}}}]
    spoiler.spoil = lambda path, *_: (
        (200, {"errors": True, "items": [refusals.pop()]}) if "_bulk" in path and refusals else None
    )
    project.write("in.ndjson", [{"n": 1}, {"n": 1}])
    file_into(project, spoiler.url, search_cluster.dest, api_key="c2VjcmV0")
    project.run(env={"WEIR_FAULT": "elasticsearch.after_bulk"}, status=-9)
    project.run()
    assert not refusals
    assert list(search_cluster.documents(search_cluster.dest).values()) == [{"n": 1}, {"n": 1}]
    assert spoiler.authorizations == {"ApiKey c2VjcmV0"}


def test_a_keyed_stream_is_upserted_deleted_and_cleared_by_a_reset(project, search_cluster):
    processors = [{"latest": {"by": ["host"], "sort": "n"}}, {"filter": "n < 9"}]
    file_into(project, search_cluster.url, search_cluster.dest, processors)
    project.write("in.ndjson", [{"host": host, "n": 1} for host in "abc"])
    project.run()
    project.append("in.ndjson", [{"host": "a", "n": 2}, {"host": "b", "n": 9}])
    project.run()
    assert {k: v["n"] for k, v in search_cluster.documents(search_cluster.dest).items()} == {
        "a": 2,
        "c": 1,
    }
    project.weir("reset", "pipeline.yaml", "--yes")
    project.write("in.ndjson", [{"host": "z", "n": 1}])
    project.run()
    assert list(search_cluster.documents(search_cluster.dest)) == ["z"]


@pytest.mark.parametrize("keyed", [False, True])
def test_a_deleted_destination_is_noticed(project, search_cluster, keyed):
    latest = {"latest": {"by": ["host"], "sort": "n"}}
    file_into(project, search_cluster.url, search_cluster.dest, [latest] * keyed)
    project.write("in.ndjson", [{"host": "a", "n": 1}])
    project.run()
    search_cluster.call("DELETE", f"/{search_cluster.dest}")
    project.append("in.ndjson", [{"host": "b", "n": 1}])
    message = project.run(status=int(keyed)).stderr
    assert f"[{search_cluster.dest}]" in message and "weir reset" in message
    if keyed:
        project.run(status=1)
        project.weir("reset", "pipeline.yaml", "--yes")
        project.run()
    assert len(search_cluster.documents(search_cluster.dest)) == 1 + keyed


def test_a_mapping_conflict_fails_at_once_and_loses_nothing(project, search_cluster, spoiler):
    search_cluster.create(search_cluster.dest, **TYPES)
    project.write("in.ndjson", [{"n": "many"}])
    file_into(project, spoiler.url.replace("//", "//ann:hunter2@"), search_cluster.dest)
    message = project.run(status=1).stderr
    assert "mapper_parsing_exception" in message and "hunter2" not in message
    assert project.status()["failures"] == 1
    assert spoiler.authorizations == {"Basic YW5uOmh1bnRlcjI="}
    search_cluster.call("DELETE", f"/{search_cluster.dest}")
    project.run()
    assert list(search_cluster.documents(search_cluster.dest).values()) == [{"n": "many"}]


def test_partial_results_and_time_outs_are_retried(project, search_cluster, spoiler):
    search_cluster.create(search_cluster.source, **TYPES)
    search_cluster.add(search_cluster.source, [{"n": 1}])
    nothing = {"hits": {"hits": []}}
    faults = [
        (200, {**nothing, "timed_out": True}),
        (200, {**nothing, "_shards": {"total": 2, "successful": 1, "failed": 1}}),
        (200, {**nothing, "_shards": {"total": 2, "successful": 1, "failed": 0}}),
        (503, {"error": {"type": "unavailable"}}),
        spoiler.HANG,
    ]
    spoiler.spoil = lambda path, *_: faults.pop() if "_search" in path and faults else None
    project.pipeline(
        retries=-1,
        retry_delay="1ms",
        origins=[
            {"elasticsearch": {"url": spoiler.url, "index": search_cluster.source, "timeout": "2s"}}
        ],
        destinations=[{"file": {"path": "out.ndjson"}}],
    )
    project.run()
    assert not faults
    assert [record["n"] for record in project.records("out.ndjson")] == [1]


def test_a_missing_index_fails_at_once(project, search_cluster):
    origin = {"elasticsearch": {"url": search_cluster.url, "index": search_cluster.source}}
    project.pipeline(mode="streaming", origins=[origin], destinations=[{"stdout": {}}])
    assert "no such index" in project.run(status=1).stderr
    assert project.status()["failures"] == 1


def test_tls_checks_the_certificate(project, search_cluster):
    make = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test"
    make += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
    command = [require_tool("openssl"), *make.split()]
    subprocess.run(command, cwd=project.path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(project / "ca.pem", project / "key.pem")
    project.write("in.ndjson", [{"n": 1}])
    with SpoilingProxy(search_cluster.url, tls) as proxy:
        file_into(project, proxy.url, search_cluster.dest)
        assert "TLS" in project.run(status=1).stderr
        file_into(project, proxy.url, search_cluster.dest, ca_file="ca.pem")
        project.run()
    assert list(search_cluster.documents(search_cluster.dest).values()) == [{"n": 1}]
