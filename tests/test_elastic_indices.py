"""Embedded indices through the official client, and as stages of a pipeline."""

import json

import pytest
from elasticsearch import ApiError

from support.elastic import Elastic


@pytest.fixture
def elastic(server):
    return Elastic(server)


def refused(status, text, call, **arguments):
    with pytest.raises(ApiError) as caught:
        call(**arguments)
    assert caught.value.status_code == status
    assert text in json.dumps(caught.value.body)


def test_documents(elastic):
    client = elastic.client
    assert client.ping() and client.info()["tagline"] == "You Know, for Search"
    assert client.index(index="a", id="1", document={"n": 1, "o": {"x": 1}})["result"] == "created"
    refused(409, "already exists", client.create, index="a", id="1", document={})
    assert client.update(index="a", id="1", doc={"o": {"y": 2}})["_version"] == 2
    assert client.update(index="a", id="1", doc={"n": 1})["result"] == "noop"
    assert client.get(index="a", id="1")["_source"] == {"n": 1, "o": {"x": 1, "y": 2}}
    refused(404, "document missing", client.update, index="a", id="2", doc={})
    refused(400, "[script]", client.update, index="a", id="1", script={"source": "1"})
    client.update(index="a", id="2", doc={"n": 2882429806056571124}, doc_as_upsert=True)
    assert client.get_source(index="a", id="2").body == {"n": 2882429806056571124}
    assert client.delete(index="a", id="1")["result"] == "deleted"
    assert not client.exists(index="a", id="1")
    reply = client.bulk(
        operations=[
            {"index": {"_index": "a"}}, {"new": True, "n": "text"},
            {"create": {"_index": "b", "_id": "x"}}, {"n": 1},
            {"index": {"_index": "Bad"}}, {},
            {"delete": {"_index": "a", "_id": "2"}},
            {"update": {"_index": "b", "_id": "x"}}, {"doc": {"n": 2}},
        ]
    )  # fmt: skip
    statuses = [body["status"] for item in reply["items"] for body in item.values()]
    assert reply["errors"] and statuses == [400, 201, 400, 200, 200]
    assert "new" not in client.indices.get_mapping(index="a")["a"]["mappings"]["properties"]
    elastic.server.restart(kill=True)
    elastic.connect()
    assert elastic.rows("*") == {"x": {"n": 2}}


def test_indices_mappings_and_aliases(elastic):
    client, indices = elastic.client, elastic.client.indices
    indices.create(index="a", mappings={"properties": {"o.k": {"type": "keyword"}}})
    refused(400, "already exists", indices.create, index="a")
    refused(400, "must not contain '/'", indices.create, index="../b")
    refused(400, "[analyzer]", indices.put_mapping, index="a", properties={"t": {"analyzer": "x"}})
    refused(
        400, "cannot be changed", indices.put_mapping, index="a", properties={"o": {"type": "ip"}}
    )
    client.index(index="a", document={"s": "x", "d": "2024-01-01", "f": [1.5], "z": None})
    keyword = {"keyword": {"type": "keyword", "ignore_above": 256}}
    assert indices.get(index="a")["a"]["mappings"]["properties"] == {
        "o": {"properties": {"k": {"type": "keyword"}}},
        "s": {"type": "text", "fields": keyword},
        "d": {"type": "date"},
        "f": {"type": "float"},
    }
    indices.create(index="b", aliases={"both": {}}, mappings={"dynamic": "strict"})
    refused(400, "strict", client.index, index="b", document={"x": 1})
    indices.put_alias(index="a", name="both")
    refused(400, "no write index", client.index, index="both", document={})
    indices.update_aliases(
        actions=[{"add": {"index": "b", "alias": "both", "is_write_index": True}}]
    )
    assert client.index(index="both", document={})["_index"] == "b"
    indices.refresh(index="both")
    assert [client.count(index=name)["count"] for name in ("both", "*,-a", "none*")] == [2, 1, 0]
    indices.delete_alias(index="a", name="both")
    assert list(indices.get_alias(name="both")) == ["b"]
    indices.delete(index="a")
    assert not indices.exists(index="a")
    refused(404, "no such index [a]", client.search, index="a")
    indices.create(index="a")
    assert client.count(index="a")["count"] == 0


def test_ingest_pipelines(elastic):
    client = elastic.client
    for name in ("default", "final", "given"):
        client.ingest.put_pipeline(id=name, processors=[{"set": {"field": name, "value": "{{n}}"}}])
    client.indices.create(index="a", settings={"default_pipeline": "default"})
    client.indices.put_settings(index="a", settings={"index": {"final_pipeline": "final"}})
    client.index(index="a", id="1", document={"n": 1})
    client.index(index="a", id="2", document={"n": 2}, pipeline="given")
    assert elastic.rows("a") == {
        "1": {"n": 1, "default": "1", "final": "1"},
        "2": {"n": 2, "given": "2", "final": "2"},
    }
    client.ingest.delete_pipeline(id="given")
    assert set(client.ingest.get_pipeline()) == {"default", "final"}
    refused(400, "does not exist", client.index, index="a", document={}, pipeline="given")


QUERIES = [
    ({"term": {"t.keyword": "Quick brown fox"}}, "1"),
    ({"term": {"t": "quick"}}, "12"),
    ({"term": {"t": "Quick"}}, ""),
    ({"terms": {"n": [2, 30]}}, "23"),
    ({"terms": {"ip": ["10.0.0.0/8", "::1"]}}, "13"),
    ({"range": {"n": {"gt": 1, "lt": 3}}}, "2"),
    ({"range": {"ts": {"lte": "2024-01-01"}}}, "1"),
    ({"range": {"ts": {"gt": "2024-01-01||/M"}}}, "2"),
    ({"range": {"ts": {"gte": "2024-01-02", "time_zone": "+13:00"}}}, "12"),
    ({"range": {"ts": {"gte": "now-1d"}}}, ""),
    ({"exists": {"field": "ts"}}, "12"),
    ({"prefix": {"t.keyword": "Qu"}}, "1"),
    ({"wildcard": {"t.keyword": {"value": "*QU?CK*", "case_insensitive": True}}}, "12"),
    ({"ids": {"values": ["3", "9"]}}, "3"),
    ({"match": {"t": "FOX dog"}}, "123"),
    ({"match": {"t": {"query": "fox brown", "operator": "and"}}}, "1"),
    ({"match_phrase": {"t": "quick fox"}}, "2"),
    (
        {
            "bool": {
                "should": [{"term": {"n": 1}}, {"term": {"n": 2}}],
                "must_not": {"term": {"n": 2}},
            }
        },
        "1",
    ),
    ({"term": {"unmapped": 1}}, ""),
]


def test_search(elastic):
    client = elastic.client
    client.indices.create(index="events", mappings={"properties": {"ip": {"type": "ip"}}})
    elastic.load(
        {
            "1": {"t": "Quick brown fox", "n": 1, "ip": "10.1.2.3", "ts": "2024-01-01T12:00:00Z"},
            "2": {"t": "a quick, fox", "n": 2, "ip": "11.0.0.1", "ts": "2024-02-01"},
            "3": {"t": "dog", "n": [3, 30], "ip": "0:0::1"},
        }
    )

    def ids(**body):
        return "".join(hit["_id"] for hit in client.search(index="events", **body)["hits"]["hits"])

    for query, expected in QUERIES:
        assert ids(query=query) == expected, query
    assert ids(sort=[{"ts": "desc"}]) == "213"
    assert ids(sort="n:desc", from_=1, size=1) == "2"
    assert ids(sort=["n"], search_after=[1]) == "23"
    refused(400, "[fuzzy] is not supported", client.search, query={"fuzzy": {"t": "x"}})
    refused(400, "[aggs] is not supported", client.search, aggs={})


def test_pipelines_write_and_read_indices(project):
    def run(name, origin, destination, processors=()):
        stages = {
            "origins": [origin],
            "processors": list(processors),
            "destinations": [destination],
        }
        project.write(name, json.dumps(stages))
        return [json.loads(line) for line in project.weir("run", name).stdout.splitlines()]

    def load(*records):
        project.append("in.ndjson", list(records))
        run("load.json", {"file": {"path": "in.ndjson"}}, {"index": {"index": "a", "key": "id"}})

    def summarise():
        pivot = {
            "group_by": {"g": {"terms": {"field": "g"}}},
            "aggs": {"n": {"sum": {"field": "n"}}},
        }
        origin = {"index": {"index": "a", "query": {"range": {"n": {"gt": 0}}}}}
        return run("sum.json", origin, {"stdout": {"format": "json"}}, [{"pivot": pivot}])

    load({"id": 1, "g": "x", "n": 1}, {"id": 2, "g": "y", "n": 2}, {"id": 3, "g": "x", "n": 3})
    assert summarise() == [{"g": "x", "n": 4}, {"g": "y", "n": 2}]
    assert summarise() == []
    load({"id": 2, "g": "y", "n": 0})
    assert summarise() == [{"g": "y", "_deleted": True}]

    latest = {
        "source": {"index": "a"},
        "dest": {"index": "b"},
        "latest": {"unique_key": ["g.keyword"], "sort": "n"},
    }
    project.write("latest.json", json.dumps(latest))
    project.weir("run", "latest.json")
    rows = run("show.json", {"index": {"index": "b"}}, {"stdout": {"format": "json"}})
    assert sorted(row["id"] for row in rows) == [2, 3]


def test_pivot_over_a_file_keeps_its_groups_between_runs(project):
    pivot = {
        "group_by": {"day": {"date_histogram": {"field": "ts", "calendar_interval": "day"}}},
        "aggs": {"n": {"avg": {"field": "n"}}, "last": {"max": {"field": "ts"}}},
    }
    project.pipeline(
        {
            "origins": [{"file": {"path": "in.ndjson"}}],
            "processors": [{"pivot": pivot}],
            "destinations": [{"file": {"path": "out.ndjson"}}],
        }
    )
    project.append("in.ndjson", [{"ts": "2024-01-01T09:00:00Z", "n": 1}])
    project.run()
    project.append("in.ndjson", [{"ts": "2024-01-01T08:00:00Z", "n": n} for n in (2, "many")])
    project.run()
    day, last = "2024-01-01T00:00:00.000Z", "2024-01-01T09:00:00.000Z"
    assert project.records("out.ndjson") == [{"day": day, "n": 1.5, "last": last}]
    assert ["no number" in reject["reason"] for reject in project.rejects()] == [True]


def test_a_pipeline_file_cannot_name_a_stage_of_transforms(project):
    project.pipeline(origins=[{"cluster_transform": {"definition": {}}}], destinations=["stdout"])
    assert 'unknown origin "cluster_transform"' in project.refused()
