"""Pipelines with every kind of local origin and destination, and what each must end up holding."""

import csv
import io
import shutil
from collections import Counter

TOTALS = {"aggregate": {"by": ["k"], "compute": {"total": "sum(n)"}}}
RETRIES = {"retries": 2, "retry_delay": "1ms"}


class Workload:
    """Input is in `in/`. State and output are in `disk/`."""

    files = ("pipeline.yaml",)
    flags = ("--data-dir", "disk/state", "--drain", "--threads", "2")

    def __init__(self, project, batch_size=None):
        self.project, self.rows, self.bad = project, [], 0
        self.define({"max_batch_size": batch_size} if batch_size else {})

    def define(self, limit):
        raw = [
            {"file": {"path": "disk/out/all.ndjson"}},
            {"file": {"path": "disk/out/all.csv"}},
            {"file": {"path": "disk/parts/{checkpoint}.ndjson"}},
            {"sqlite": {"path": "disk/db/out.db", "table": "rows"}},
        ]
        self.project.pipeline(
            origins=[{"id": "in", "file": {"path": "in/*.ndjson", **limit}}],
            processors=[TOTALS],
            destinations=[{"from": "in", **stage} for stage in raw]
            + [{"file": {"path": "disk/out/totals.ndjson"}}],
            **RETRIES,
        )

    def add(self, count, large=False):
        """Large rows need a spool file. From row 5 on, a new field widens the CSV."""
        for n in range(len(self.rows), len(self.rows) + count):
            self.rows.append({"n": n, "k": n % 3, "pad": "x" * (50_000 if large else 3)})
            self.rows[-1].update({"late": n} if n >= 5 else {})
        self.project.append("in/a.ndjson", self.rows[-count:])
        self.project.append("in/a.ndjson", "not JSON\n")
        self.bad += 1

    def run(self, **options):
        return self.project.run(*self.flags, **options)

    def clear(self):
        shutil.rmtree(self.project.path)

    def totals(self):
        totals = Counter()
        for row in self.rows:
            totals[row["k"]] += row["n"]
        return [{"k": k, "total": total} for k, total in sorted(totals.items())]

    def check_output(self):
        project, numbers = self.project, [row["n"] for row in self.rows]
        assert [row["n"] for row in project.records("disk/out/all.ndjson")] == numbers
        assert project.records("disk/out/all.ndjson") == self.rows
        table = list(csv.reader(io.StringIO(project.read("disk/out/all.csv"))))
        assert [row[0] for row in table] == ["n", *map(str, numbers)]
        assert {len(row) for row in table} == {len(self.rows[-1])}
        parts = sorted((project / "disk/parts").glob("[0-9]*"), key=lambda path: int(path.stem))
        assert [row["n"] for part in parts for row in project.records(part)] == numbers
        assert project.sql("disk/db/out.db", "select n from rows order by n") == list(zip(numbers))
        assert project.records("disk/out/totals.ndjson") == self.totals()

    def check(self):
        self.check_output()
        status = self.project.weir("status", "pipeline.yaml", "--json", *self.flags[:2]).json()
        assert (status["records_in"], status["rejects"]) == (len(self.rows) + self.bad, self.bad)


class EmbeddedWorkload(Workload):
    """A pipeline writes topics and indices, a transform sums one, and a pipeline reads them all."""

    files = ("pipeline.yaml", "transform.json", "reader.yaml")

    def define(self, limit):
        raw = [{"topic": {"topic": "rows"}}, {"index": {"index": "rows"}}]
        self.project.pipeline(
            origins=[{"id": "in", "file": {"path": "in/*.ndjson", **limit}}],
            processors=[TOTALS],
            destinations=[{"from": "in", **stage} for stage in raw]
            + [{"index": {"index": "totals"}}],
            **RETRIES,
        )
        pivot = {
            "group_by": {"k": {"terms": {"field": "k"}}},
            "aggs": {"total": {"sum": {"field": "n"}}},
        }
        self.project.pipeline(
            file="transform.json",
            source={"index": "rows"},
            dest={"index": "sums"},
            pivot=pivot,
            settings={"num_failure_retries": 0},
        )
        origins = {
            "topic": {"topic": {"topic": "rows", **limit}},
            **{name: {"index": {"index": name, **limit}} for name in ("rows", "totals", "sums")},
        }
        modes = {"totals": "snapshot", "sums": "snapshot"}
        self.project.pipeline(
            file="reader.yaml",
            origins=[{"id": name, **stage} for name, stage in origins.items()],
            destinations=[
                {
                    "from": n,
                    "file": {"path": f"disk/out/{n}.ndjson", "mode": modes.get(n, "append")},
                }
                for n in origins
            ],
            **RETRIES,
        )

    def check_output(self):
        def read(name, fields):
            records = self.project.records(f"disk/out/{name}.ndjson")
            return [{field: record[field] for field in fields} for record in records]

        assert self.project.records("disk/out/topic.ndjson") == self.rows
        assert read("rows", ["n", "pad"]) == [{"n": r["n"], "pad": r["pad"]} for r in self.rows]
        for name in ("totals", "sums"):
            assert sorted(read(name, ["k", "total"]), key=lambda row: row["k"]) == self.totals()
