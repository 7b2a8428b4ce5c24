"""The work of the jobs on files, for Weir and as SQL, and the comparison of two results."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from frame import THREADS, Bench, Usage, timed

EVENT = {
    "id": "bigint",
    "ts": "timestamp",
    "host": "varchar",
    "user": "varchar",
    "method": "varchar",
    "path": "varchar",
    "status": "integer",
    "bytes": "bigint",
    "latency_ms": "double",
    "geo": "struct(country varchar, asn integer)",
    "agent": "varchar",
}
FLAT_EVENT = {name: kind for name, kind in EVENT.items() if name != "geo"} | {
    "country": "varchar",
    "asn": "integer",
}


@dataclass
class Query:
    processors: list[dict[str, Any]]
    sql: str
    result: dict[str, str]  # The type of each column.
    key: str

    def run_weir(self, bench: Bench, source: Path, threads: int = THREADS) -> Usage:
        pipeline = {
            "origins": [{"file": {"path": source}}],
            "processors": self.processors,
            "destinations": [{"file": {"path": self.output(bench, threads)}}],
        }
        return bench.run(bench.pipeline(pipeline, f"weir-{threads}"), threads=threads)

    def output(self, bench: Bench, threads: int = THREADS) -> Path:
        return bench.folder / f"weir-{threads}/out.ndjson"

    def run_duckdb(self, source: Path, schema: dict[str, str], output: Path) -> float:
        output.unlink(missing_ok=True)
        os.sync()
        reader = (
            f"read_csv('{source}', header=true, auto_detect=false, columns={schema})"
            if source.suffix == ".csv"
            else f"read_json('{source}', format='newline_delimited', columns={schema})"
        )
        with duckdb.connect(config={"threads": THREADS}) as db:
            db.execute(f"create view events as select * from {reader}")
            return timed(lambda: db.execute(f"copy ({self.sql}) to '{output}' (format json)"))

    def compare(self, ours: Path, theirs: Path) -> None:
        """The same rows, in any order; floating-point columns to nine digits."""
        differs = " or ".join(
            f'coalesce(abs(a."{name}" - b."{name}") > 1e-9 * abs(b."{name}"), '
            f'a."{name}" is distinct from b."{name}")'
            if kind == "double"
            else f'a."{name}" is distinct from b."{name}"'
            for name, kind in self.result.items()
        )
        with duckdb.connect() as db:
            for name, path in (("a", ours), ("b", theirs)):
                reader = f"read_json('{path}', format='newline_delimited', columns={self.result})"
                db.execute(f"create table {name} as select * from {reader}")
            counts = [len(db.table(name)) for name in "ab"]
            wrong = db.sql(f"from a full join b using ({self.key}) where {differs} limit 3")
            assert counts[0] == counts[1] > 0, f"{counts[0]} rows against {counts[1]}"
            assert not wrong.fetchall(), f"the results differ:\n{wrong}"


def summary(
    where: str | None, by: dict[str, str], compute: dict[str, str], types: list[str]
) -> Query:
    columns = by | compute
    selected = ", ".join(f'{expression} as "{name}"' for name, expression in columns.items())
    processors: list[dict[str, Any]] = [{"filter": where}] if where else []
    return Query(
        [*processors, {"aggregate": {"by": by, "compute": compute}}],
        f"select {selected} from events where {where or 'true'} group by all",
        dict(zip(columns, types)),
        ", ".join(f'"{name}"' for name in by),
    )


ROLLUP = summary(
    "status < 500",
    {"host": "host", "hour": "date_trunc('hour', ts)"},
    {
        "hits": "count(*)",
        "total_bytes": "sum(bytes)",
        "mean_ms": "avg(latency_ms)",
        "slowest_ms": "max(latency_ms)",
    },
    ["varchar", "timestamp", "bigint", "bigint", "double", "double"],
)
ENTITIES = summary(
    None,
    {"user": '"user"'},
    {"hits": "count(*)", "total_bytes": "sum(bytes)", "last_seen": "max(ts)"},
    ["varchar", "bigint", "bigint", "timestamp"],
)
RESHAPED = {"id": "id", "ts": "ts", "host": "upper(host)", "path": "path", "kib": "bytes / 1024.0"}
RESHAPE = Query(
    [{"filter": "status = 200"}, {"select": RESHAPED}],
    f"select {', '.join(f'{how} as {name}' for name, how in RESHAPED.items())} "
    "from events where status = 200",
    dict(zip(RESHAPED, ["bigint", "timestamp", "varchar", "varchar", "double"])),
    "id",
)
