"""Each limit in docs/limits.md, under a cap on memory and processor time."""

import contextlib
import gzip
import itertools
import json
import os
import resource
import socket
import subprocess

import pytest

from support import SANITIZED, Server, cap, require_tool, wait_for
from support.guests import c_guest

MIB = 1 << 20


def run(project, files, processors=(), *flags, origin=None, to=None, **options):
    """`files` is a map of name to content, or the records of one file."""
    for name, content in (files if isinstance(files, dict) else {"a.ndjson": files}).items():
        project.write(f"in/{name}", content)
    project.pipeline(
        origins=[{"file": {"path": "in/*", **(origin or {})}}],
        processors=list(processors),
        destinations=[to or {"stdout": {}}],
    )
    return project.run("--threads", "2", *flags, **{"preexec_fn": cap, **options})


def reasons(project):
    return [reject["reason"] for reject in project.rejects()]


def rejected_lines(project):
    return [int(reject["position"].rsplit(":", 1)[1]) for reject in project.rejects()]


def zstd(data):
    return subprocess.run([require_tool("zstd")], input=data, capture_output=True).stdout


def nested(depth, wrap, inner):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def fields(count, value=1):
    return {f"c{i}": value for i in range(count)}


# Records


@pytest.mark.parametrize(
    "name, pack, before, after",
    [
        ("a.json.zst", zstd, '{"n":1}\n{"s":"', '"}\n{"n":2}\n'),
        ("b.json.zst", zstd, '[{"n":1},{"s":"', '"},{"n":2}]'),
        ("c.csv.zst", zstd, 'n,s\n1,a\n0,"x\n', '\ny"\n2,b\n'),
        ("d.json.gz", gzip.compress, '{"n":1}\n{"s":"', '"}\n{"n":2}\n'),
    ],
    ids=["lines", "list", "csv", "gzip"],
)
def test_a_record_larger_than_memory_is_one_reject(project, name, pack, before, after):
    middle = pack(b"x" * (4 * MIB)) * (10 if SANITIZED else 75)
    files = {name: pack(before.encode()) + middle + pack(after.encode())}
    assert run(project, files, [{"select": ["n"]}]).records() == [{"n": 1}, {"n": 2}]
    assert ["max_record_size" in reason for reason in reasons(project)] == [True]


def test_the_record_limit_is_exact_and_can_be_set(project):
    text = "".join(f"{letter * size}\n" for letter, size in zip("abcd", (1000, 1001, 600_000, 9)))
    result = run(project, {"a.log": text}, origin={"max_record_size": 1000})
    assert result.records() == [{"line": "a" * 1000}, {"line": "d" * 9}]
    assert rejected_lines(project) == [2, 3]


def test_records_at_the_limits_are_read(project):
    wide = {f"c{i}": i for i in range(10_000)}
    large = {"s": "é" * (4 << 20), "deep": json.loads("[" * 200 + "]" * 200)}
    files = {
        "a.csv": f"{','.join(wide)}\n{','.join(map(str, wide.values()))}\n" + "\n" * 99_999,
        "b.json": [large],
    }
    assert run(project, files).records() == [wide, large]


@pytest.mark.parametrize("form", ["{}\n{}\n{}\n{}\n", "[{},{},{},{}]"], ids=["lines", "list"])
def test_nesting(project, form):
    depths = [256, 257, 1_000_000, 2]
    records = [f'{{"n":{n},"m":{"[" * (n - 1)}{"]" * (n - 1)}}}' for n in depths]
    result = run(project, {"a.json": form.format(*records)}, [{"select": ["n"]}])
    assert result.records() == [{"n": 256}, {"n": 2}]
    assert ["nest" in reason for reason in reasons(project)] == [True, True]


def test_columns_of_a_csv_file(project):
    header = {"a.csv": ",".join(fields(10_001)) + "\n"}
    assert "10,000 columns" in run(project.fresh(), header, status=1).stderr
    to = {"file": {"path": "out.csv"}}
    assert "10000" in run(project.fresh(), [fields(10_001)], to=to, status=1).stderr.replace(
        ",", ""
    )
    rows = {"a.csv": "a,b\n1,2\n" + "0," * 1_000_000 + "0\n3,4\n"}
    assert run(project, rows).records() == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]
    assert rejected_lines(project) == [3]


WHOLE_RECORD_STAGES = {
    "flatten": ([{"flatten": {}}], {}),
    "dedupe": ([{"dedupe": {}}], {}),
    "parse": ([{"parse": {"format": "json", "keep": False}}], {"format": "text"}),
}


@pytest.mark.parametrize("stage", WHOLE_RECORD_STAGES)
def test_fields_of_a_record(project, stage):
    processors, origin = WHOLE_RECORD_STAGES[stage]
    records = [{"n": 1}, fields(10_001), fields(10_000), {"n": 2}]
    found = run(project, records, processors, origin=origin).records()
    assert found == [records[0], *records[2:]]
    assert ["10,000 fields" in reason for reason in reasons(project)] == [True]


@pytest.mark.parametrize("stage", WHOLE_RECORD_STAGES)
def test_records_that_share_no_field_names_need_no_table_of_them_all(project, stage):
    processors, origin = WHOLE_RECORD_STAGES[stage]
    records = [{f"k{n % 9000}": n} for n in range(15_000)]
    repeats = records[::50] if stage == "dedupe" else []
    assert run(project, records + repeats, processors, origin=origin).records() == records


def test_such_records_keep_their_types_and_keys(project):
    records = [{"id": n % 1999, "o": {f"k{n}": n}} for n in range(2000)]
    steps = [{"latest": {"by": ["id"]}}, {"set": {"at": "to_timestamp(id)"}}, {"flatten": "_"}]
    steps.append({"select": {"id": "id", "v": "o_k1999", "kind": "typeof(at)"}})
    found = run(project, records, steps, to={"sqlite": {"path": "out.db", "table": "t"}})
    assert found.stderr.count("1,999 out") == 1
    assert project.table("out.db", "t", "id")[:2] == [
        {"id": 0, "v": 1999, "kind": "timestamp"},
        {"id": 1, "v": None, "kind": "timestamp"},
    ]


@pytest.mark.parametrize("log, status", [(27, 0), (28, 1)])
def test_a_zstd_window(project, log, status):
    line = b'{"n":1}\n'
    frame = b"\x28\xb5\x2f\xfd\0" + bytes([log - 10 << 3, len(line) << 3 | 1, 0, 0]) + line
    result = run(project, {"a.json.zst": frame}, status=status)
    assert "limit of 128 MiB" in result.stderr if status else result.records() == [{"n": 1}]


@pytest.mark.parametrize(
    "text, small",
    [("repeat('ab', n)", "abab"), ("split(repeat('a', least(n, 5000000)), '')", ["a", "a"])],
    ids=["text", "list"],
)
def test_a_computed_value(project, text, small):
    result = run(project, [{"n": 10**11}, {"n": 2}], [{"select": {"s": text}}])
    assert result.records() == [{"s": small}]
    assert ["limit of 16" in reason for reason in reasons(project)] == [True]


@pytest.mark.parametrize(
    "text, hard",
    [
        ("regexp_matches(s, '^(a|aa)+$')", "a" * 60 + "!"),
        ("regexp_matches(s, '(a|aa){1,18}[bc]')", "a" * 1000),
        ("regexp_matches(s, '[a-z]+[0-9]')", "a" * 1_000_000 + " 1"),
        ("regexp_replace(s, 'a(?=a*b)', '', 'g') <> ''", "a" * 1_000_000 + "b"),
    ],
    ids=["at one start", "at each start", "long repeats", "each match"],
)
def test_a_regular_expression_s_work(project, text, hard):
    result = run(project, [{"s": hard}, {"s": "aa"}], [{"select": {"s": "s", "v": text}}])
    assert [record["s"] for record in result.records()] == ["aa"]
    assert ["work limit" in reason for reason in reasons(project)] == [True]


def test_ordinary_patterns_are_not_limited_on_long_text(project):
    words = ["".join(letters) for letters in itertools.product("abc", repeat=4)]
    prose = " ".join(f"{word}d" for word in words) * 200
    steps = {
        "mail": r"regexp_extract(s, '\w+@\w+')",
        "count": r"length(regexp_split_to_array(s, '\s+'))",
        "listed": f"regexp_matches(s, '{'|'.join(word + 'x' for word in words)}')",
    }
    assert run(project, [{"s": prose + " x@y"}], [{"select": steps}]).records() == [
        {"mail": "x@y", "count": len(prose.split()) + 1, "listed": False}
    ]


def test_a_letter_with_endless_accents(project):
    records = [{"s": "e" + "\u0301\u0316" * 1_000_000}, {"s": "e\u0301"}]
    result = run(project, records, [{"select": {"n": "length(s)"}}])
    assert result.records() == [{"n": 2_000_001}, {"n": 1}]


def scripted(source):
    groups = {"v": {"terms": {"script": {"source": source}}}}
    return [{"pivot": {"group_by": groups, "aggs": {"n": {"value_count": {"field": "n"}}}}}]


@pytest.mark.parametrize(
    "source, message",
    [
        ("long t = 0; for (a in doc['n']) for (b in doc['n']) t += b; return t;", "limit of steps"),
        ("def s = 'x'; for (a in doc['n']) s += s; return s.length();", "too much text"),
    ],
    ids=["steps", "text"],
)
def test_a_painless_script_s_run(project, source, message):
    result = run(project, [{"n": list(range(50_000))}, {"n": 2}], scripted(source))
    assert [record["n"] for record in result.records()] == [1]
    assert [message in reason for reason in reasons(project)] == [True]


def test_a_record_for_an_embedded_topic(project):
    records = [{"s": "x" * (16 * MIB)}, {"s": "y"}]
    to = {"topic": {"topic": "t"}}
    server = Server(project, data_dir=".weir").start()
    project.weir("topic", "create", "t")
    cap(server.process.pid, 512)
    server.post("/_weir/topics/t/records", records, status=413)
    server.stop()
    result = run(project, records, origin={"max_record_size": "17MiB"}, to=to)
    assert "2 in, 1 out, 1 rejected" in result.stderr


# Definitions


def doubling(form, first):
    return "\n".join([first] + [form.format(this=i + 1, last=i) for i in range(60)])


YAML_PAST_A_LIMIT = {
    "size": (lambda: "#" * (5 * MIB), "longer than"),
    "depth": (lambda: "a: " + "[" * 5000, "limit of 100 levels"),
    "keys": (lambda: "".join(f"{i}: 1\n" for i in range(20_001)), "20000 keys"),
    "anchors": (lambda: "".join(f"- &a{i} 1\n" for i in range(1001)), "limit of 1,000"),
    "aliases": (lambda: doubling("a{this}: &a{this} [*a{last}, *a{last}]", "a0: &a0 x"), "4 MiB"),
}


@pytest.mark.parametrize("limit", YAML_PAST_A_LIMIT)
def test_a_yaml_file(project, limit):
    make, expected = YAML_PAST_A_LIMIT[limit]
    project.write("transform.yaml", make())
    for command in (["check", "transform.yaml"], ["transform", "build"]):
        message = project.weir(*command, status=2, preexec_fn=cap).stderr
        assert expected in message and len(message) < 1000


def test_what_parameters_copy(project):
    project.pipeline(doubling("  p{this}: ${{p{last}}}${{p{last}}}", "parameters:\n  p0: x"))
    message = project.refused(preexec_fn=cap)
    assert ("limit" in message or "longer than" in message) and len(message) < 1000


def query_in_a_pivot(depth):
    query = nested(depth, lambda inner: {"bool": {"must": inner}}, {"match_all": {}})
    groups = {"n": {"terms": {"field": "n"}}}
    return [{"pivot": {"group_by": groups, "aggs": {"f": {"filter": query}}}}]


def aggregations_in_a_pivot(depth):
    aggs = nested(depth, lambda inner: {"f": {"missing": {"field": "x"}, "aggs": inner}}, {})
    return [{"pivot": {"group_by": {"n": {"terms": {"field": "n"}}}, "aggs": aggs}}]


# Processors of a size; a size that runs, one that is refused, and the message.
SIZED_DEFINITIONS = {
    "stages": (lambda n: [{"filter": "true"}] * n, 998, 999, "1000 stages"),
    "brackets": (lambda n: [{"set": {"x": "(" * n + "n" + ")" * n}}], 999, 50_000, "nested"),
    "chain": (lambda n: [{"set": {"x": "n" + "+n" * n}}], 1000, 50_000, "nested"),
    "script size": (lambda n: scripted("1".ljust(n)), 65_535, 65_536, "65535 bytes"),
    "script depth": (lambda n: scripted("(" * n + "1" + ")" * n), 50, 30_000, "200 deep"),
    "query depth": (query_in_a_pivot, 30, 31, "30 deep"),
    "aggregation depth": (aggregations_in_a_pivot, 15, 18, "16"),
}


@pytest.mark.parametrize("limit", SIZED_DEFINITIONS)
def test_a_definition(project, limit):
    make, within, past, message = SIZED_DEFINITIONS[limit]
    assert message in run(project, [{"n": 1}], make(past), status=2).stderr
    assert len(run(project, [{"n": 1}], make(within)).records()) == 1


def test_a_comment_that_is_opened_again_and_again(project):
    assert "never closed" in run(project, [], [{"filter": "/* " * MIB}], status=2).stderr


def test_a_module(project):
    def refusal(**options):
        stage = {"wasm": {"module": c_guest("obey.c"), **options}}
        return run(project, [], [stage], status=2).stderr

    os.truncate(project.write("big.wasm", b"\0asm\1\0\0\0"), 2 << 30)
    assert "limit" in refusal(module="big.wasm")
    assert "at most 8" in refusal(outputs=list("abcdefghi"))
    assert "at most 128" in refusal(env=fields(129, "x"))
    assert "128 bytes" in refusal(env={"A" * 129: "x"})
    assert "2048 bytes" in refusal(env={"A": "x" * 2049})


# Processes and stores


def test_a_pipeline_s_memory(project):
    block = zstd(b"".join(b'{"n":%d,"s":"%s"}\n' % (n, b"x" * 1000) for n in range(1000)))
    copies = 20 if SANITIZED else 130
    steps = [
        {"sort": "n desc, s"},
        {"aggregate": {"compute": {"n": "count(s)", "top": "first(n)"}}},
    ]
    files = {"a.json.zst": block * copies}
    result = run(project, files, steps, "--memory", "16MiB", preexec_fn=lambda: cap(0, 112))
    assert result.records() == [{"n": copies * 1000, "top": 999}]


def capped_server(project, *flags, memory_mib=512):
    server = Server(project, "--threads", "2", *flags).start()
    cap(server.process.pid, memory_mib)
    return server


def test_a_request_s_body(project):
    server = capped_server(project, "--max-body", "2MiB")
    packed = gzip.compress(b" " * (16 * MIB)) * 64
    server.post("/_bulk", packed, headers={"Content-Encoding": "gzip"}, status=413)
    server.post("/_bulk", b" " * (2 * MIB + 1), status=413)
    server.post("/t/_doc", b"{}".ljust(2 * MIB))


def test_a_deployed_module(project):
    server = capped_server(project, "--max-body", "200MiB")
    request = json.dumps({"name": "t", "input_topic": "a", "output_topics": ["b"]}).encode()
    answer = server.post("/v1/transform/deploy", request + bytes(128 * MIB + 1), status=400)
    assert "128 MiB" in answer.text


def test_connections(project):
    server = capped_server(project, memory_mib=4096)  # Each has a stack, which it hardly touches.
    host, port = server.address.split(":")

    def threads():
        return len(os.listdir(f"/proc/{server.process.pid}/task"))

    idle = threads()
    with contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection((host, port)))
        wait_for(lambda: threads() >= 256)
        assert threads() <= 256 + idle + 8
    wait_for(lambda: threads() <= idle + 8)
    server.get("/_weir/health")


def test_partitions_of_an_embedded_topic(project):
    capped_server(project)
    assert "1024" in project.weir("topic", "create", "t", "-p", 1025, status=(1, 2)).stderr
    project.weir("topic", "create", "t", "-p", 1024)


def test_an_embedded_index(project):
    server = capped_server(project)
    documents = [
        ("wide", fields(100_000)),
        ("wide", fields(1000)),
        ("deep", nested(21, lambda inner: {"a": inner}, 1)),
        ("deep", nested(20, lambda inner: {"a": inner}, 1)),
    ]
    lines = [line for index, body in documents for line in ({"index": {"_index": index}}, body)]
    items = [item["index"] for item in server.post("/_bulk", lines).json()["items"]]
    assert [item["status"] for item in items] == [400, 201, 400, 201]
    assert "[1000]" in items[0]["error"]["reason"] and "[20]" in items[2]["error"]["reason"]
    assert "10000" in server.post("/wide/_search", {"size": 10_001}, status=400).text
    server.post("/wide/_search", {"size": 10_000})


def test_files_in_a_status(project):
    run(project, {f"{n}.json": [{"n": n}] for n in range(1001)})
    (origin,) = project.status()["origins"]
    assert (len(origin["offset"]), origin["files"]) == (1000, 1001)


# Growth below the limits


def processor_seconds(action):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    action()
    return used() - before


def assert_linear(seconds_for, count):
    """Eight times the input would take 64 times as long if the work were quadratic."""
    small, large = seconds_for(count // 8), seconds_for(count)
    print(f"{count // 8:,}: {small:.2f} s; {count:,}: {large:.2f} s")
    assert large < 24 * max(small, 0.1)


@pytest.mark.soak
@pytest.mark.parametrize("alike", [False, True], ids=["different", "alike"])
def test_time_grows_in_line_with_the_number_of_files(project, alike):
    def seconds_for(count):
        fresh = project.fresh()
        for n in range(count):
            fresh.write(f"in/{n}.csv", f"k,n\na,{1 if alike else n}\n")

        def read_rename_and_add():
            assert len(run(fresh, {}).records()) == count
            for n in range(0, count, 2):
                os.rename(fresh / f"in/{n}.csv", fresh / f"in/old-{n}.csv")
            more = {f"new-{n}.csv": f"k,n\nb,{1 if alike else n}\n" for n in range(count // 8)}
            assert len(run(fresh, more).records()) == len(more)

        return processor_seconds(read_rename_and_add)

    assert_linear(seconds_for, 100_000)


def signed(number):
    return (number + 2**63) % 2**64 - 2**63


# Each fills one slot of a table whose hash is weak in one of the usual ways.
COLLIDING = {
    "low bits": lambda n: n << 40,
    "golden ratio": lambda n: signed(n * pow(0x9E3779B97F4A7C15, -1, 2**64)),
    "halves": lambda n: n << 32 | n,
    "polynomial": lambda n: f"{n:020b}".replace("0", "Aa").replace("1", "BB"),
    "zero words": lambda n: "\0" * 8 + f"{n:08}" + "\0" * 16,
    "same ends": lambda n: "x" * 64 + f"{n:08}" + "x" * 64,
}


@pytest.mark.soak
@pytest.mark.parametrize("family", COLLIDING)
def test_time_grows_in_line_with_keys_chosen_to_collide(project, family):
    counts = {"n": "count(*)", "exact": "count(distinct k)", "near": "approx_count_distinct(k)"}
    steps = [
        {"dedupe": {"by": ["k"]}},
        {"latest": {"by": ["k"]}},
        {"aggregate": {"by": ["k"], "compute": {"n": "count(*)"}}},
        {"aggregate": {"compute": counts}},
    ]

    def seconds_for(count):
        records = [{"k": COLLIDING[family](n)} for n in range(count)]

        def check():
            result = run(project.fresh(), records, steps, preexec_fn=lambda: cap(0, 1024))
            assert [(row["n"], row["exact"]) for row in result.records()] == [(count, count)]

        return processor_seconds(check)

    assert_linear(seconds_for, 400_000)
