"""A PostgreSQL table copy, beside COPY TO piped into COPY FROM."""

import shlex
import shutil
import subprocess
import uuid
from collections.abc import Iterator

from frame import Bench, Figure, Skipped, job, start_service, timed

FILL = """
create table source (id bigint primary key, at timestamptz, host text, path text, status int,
                     amount numeric(12,2));
insert into source select n, '2026-03-01'::timestamptz + n * interval '137 ms', 'host-' || n % 50,
    '/products/' || md5(n::text), 200 + n % 5, n % 100000 / 100.0 from generate_series(1, {rows}) n;
"""


@job
def postgres_copy(bench: Bench) -> Iterator[Figure]:
    if not shutil.which("psql"):
        raise Skipped("psql is not installed")
    url, schema = start_service("postgres"), f"bench_{uuid.uuid4().hex[:12]}"
    psql = [
        "psql",
        url,
        "-qAtX",
        "-v",
        "ON_ERROR_STOP=1",
        "-c",
        f"set search_path = {schema}",
        "-c",
    ]

    def sql(statement: str) -> str:
        return subprocess.run([*psql, statement], capture_output=True, text=True, check=True).stdout

    def weir() -> float:
        sql("drop table if exists by_weir, _weir_tags, _weir_made")
        stage = {"url": url, "schema": schema}
        definition = {
            "origins": [{"postgres": {**stage, "table": "source"}}],
            "destinations": [{"postgres": {**stage, "table": "by_weir"}}],
        }
        return bench.run(bench.pipeline(definition)).seconds

    def pipe() -> float:
        sql("drop table if exists by_pipe; create table by_pipe (like source including all)")
        ends = ("copy source to stdout", "copy by_pipe from stdin")
        line = " | ".join(shlex.join([*psql, end]) for end in ends)
        return timed(lambda: subprocess.run(["sh", "-c", line], check=True))

    def check() -> None:
        digest = "select count(*), sum(hashtext(t::text)) from {} t"
        if sql(digest.format("by_weir")) != sql(digest.format("by_pipe")):
            raise RuntimeError("the copies differ")

    sql(f"create schema {schema}")
    try:
        sql(FILL.format(rows=bench.events // 2))
        sql("vacuum analyze source")
        yield bench.race("postgres copy", {"Weir": weir, "COPY": pipe}, check, at_least=0.5)
    finally:
        sql(f"drop schema {schema} cascade")
