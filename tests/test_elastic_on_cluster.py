"""The _transform routes that look at or change a real cluster's indices."""

import time

from support import Server
from support.elastic import Elastic


def test_validation_reset_and_delete(project, search_cluster):
    cluster = search_cluster
    server = Server(project, "--elasticsearch", cluster.url).start()
    elastic = Elastic(server)
    body = {
        "source": {"index": cluster.source},
        "dest": {"index": cluster.dest},
        "latest": {"unique_key": ["host"], "sort": "n"},
    }

    def destination_exists():
        return bool(cluster.call("GET", f"/{cluster.dest}*/_mapping"))

    def run():
        elastic.transform.start_transform(transform_id="t")
        elastic.wait(1, "stopped")
        assert list(cluster.documents(cluster.dest).values()) == [{"host": "a", "n": 2}]

    assert "no such index" in server.put("/_transform/t", body, status=400).text
    server.put("/_transform/t?defer_validation=true", body)
    assert "no such index" in server.post("/_transform/t/_start", status=400).text
    assert "--elasticsearch" in server.get("/_count", status=400).text
    cluster.create(cluster.source, host="keyword", n="long")
    cluster.add(cluster.source, [{"host": "a", "n": 2}, {"host": "a", "n": 1}])
    piped = {**body, "dest": {"index": cluster.dest, "pipeline": "absent"}}
    assert "[absent] could not be found" in server.put("/_transform/p", piped, status=400).text
    unsortable = {**body, "latest": {"unique_key": ["host"], "sort": "absent"}}
    assert "No mapping found" in server.put("/_transform/p", unsortable, status=400).text
    for change, message in [
        ({"source": {"index": cluster.source, "query": {"none": {}}}}, "unknown query [none]"),
        ({"settings": {"use_point_in_time": True}}, "[use_point_in_time] is not supported"),
    ]:
        assert message in server.post("/_transform/t/_update", change, status=400).text
    for route in ("_start?initial_delay=1s", "_schedule_now?defer=true"):
        assert "is not supported" in server.post(f"/_transform/t/{route}", status=400).text
    run()
    elastic.transform.reset_transform(transform_id="t")
    assert not destination_exists()
    run()
    elastic.transform.delete_transform(transform_id="t", delete_dest_index=True)
    assert not destination_exists()


def test_stats_show_one_checkpoint_for_a_pass_of_many_pages(project, search_cluster):
    cluster = search_cluster
    cluster.create(cluster.source, host="keyword", n="long")
    cluster.add(cluster.source, [{"host": f"h{n // 2}", "n": 1} for n in range(500)])
    elastic = Elastic(Server(project, "--elasticsearch", cluster.url).start())
    started = time.monotonic()
    stats = elastic.start(
        {
            "source": {"index": cluster.source},
            "dest": {"index": cluster.dest},
            "latest": {"unique_key": ["host"], "sort": "n"},
            "settings": {"max_page_search_size": 10, "docs_per_second": 1000},
        }
    )
    assert time.monotonic() - started >= 500 / 1000
    assert stats["checkpointing"]["last"]["checkpoint"] == 1
    counts = stats["stats"]
    assert (counts["documents_processed"], counts["documents_indexed"]) == (500, 250)
    assert (counts["pages_processed"], counts["index_total"], counts["trigger_count"]) == (25, 2, 1)
    assert counts["search_total"] > 25 and counts["search_time_in_ms"] > 0
    elastic.transform.reset_transform(transform_id="t")
    assert elastic.stats()["checkpointing"]["last"] == {"checkpoint": 0}
