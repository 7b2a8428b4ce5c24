"""Expressions: values, rejects, refusals, and agreement with DuckDB."""

import datetime
import json
import math
import random
import unicodedata

import duckdb
import pytest

RECORD = {
    "n": 7, "big": 9007199254740993, "x": 2.5, "s": "héllo", "nil": None, "digits": "42",
    "padded": "0870", "price": "12.5", "geo": {"country": "NO", "at": [1, 2]}, "a.b": 1, "end": 3,
    "tags": ["a", "b"], "ts": "2026-03-29T01:30:00.123456Z", "ms": 1772373600000,
    "loose": unicodedata.normalize("NFD", "café"), "zero": 0, "most": 2**63 - 1, "word": "abc",
}  # fmt: skip

VALUES = {
    "n / 2": 3.5,
    "-n // 2": -3,
    "big + 2": 9007199254740995,
    "1 + 2 * n ^ 2": 99.0,
    "nil + 1": None,
    "absent is null": True,
    "geo.country": "NO",
    "geo.at[-1]": 2,
    "geo.absent.deeper": None,
    '"a.b"': 1,
    "a.b": None,
    "case when end > 2 then end end": 3,
    "case n when 1 then 'a' when 7 then 'b' else 'c' end": "b",
    "digits = 42": True,
    "padded = 870": False,
    "cast(padded as integer)": 870,
    "price > 100": False,
    "n < ts and ts < word": True,
    "ms = timestamp '2026-03-01 14:00'": True,
    "ts > '2026-03-29T03:00:00+02:00'": True,
    "n in (1, null)": None,
    "n not in (1, 2)": True,
    "digits in (41, 42)": True,
    "'a' in tags": True,
    "n between 7 and nil": None,
    "nil is not distinct from absent": True,
    "nil or n > 1": True,
    "s like 'h_llo' and s ilike 'HÉ%' and word not like 'a\\%' escape '\\'": True,
    "loose = 'café' and loose in ('café', 'tea') and length(loose) = 4": True,
    "upper(loose)": "CAFÉ",
    "try_cast(word as bigint)": None,
    "x::decimal(4, 0)": 3.0,
    "cast(ts as date)": "2026-03-29",
    "cast(ts as timestamp)": "2026-03-29T01:30:00.123456Z",
    "date_trunc('hour', ms)": "2026-03-01T14:00:00.000Z",
    "date_trunc('day', ts, 'europe/berlin')": "2026-03-28T23:00:00.000Z",
    "date_trunc('hour', ts, 'Asia/Kolkata')": "2026-03-29T01:30:00.000Z",
    "date_trunc('hour', '2026-10-25T01:30:00Z', 'Europe/Berlin')": "2026-10-25T01:00:00.000Z",
    "date_trunc('day', '2018-11-04T12:00:00Z', 'America/Sao_Paulo')": "2018-11-04T03:00:00.000Z",
    "hour('3026-07-01T12:00:00Z', 'America/New_York')": 8,
    "date_add('2026-03-28T11:00:00Z', '1 day', 'Europe/Berlin')": "2026-03-29T10:00:00.000Z",
    "ms - interval (n) days + interval '90 min'": "2026-02-22T15:30:00.000Z",
    "extract(dow from ts)": 0,
    "trim(leading '0' from padded) || substring(word from 2 for 1)": "870b",
    "position('c' in word)": 3,
    "{'k': [n, word]}": {"k": [7, "abc"]},
    "meta('file') like '%in.jsonl'": True,
    # Rows that do not reach a branch do not fail in it.
    "case when zero <> 0 then n / zero else -1 end": -1,
    "zero <> 0 and n / zero > 1": False,
    "zero = 0 or n / zero > 1": True,
    "coalesce(n, cast(word as integer))": 7,
    "try(most + 1)": None,
}
SPELLINGS = [
    "2026-03-01T14:00:00Z", "2026-03-01 14:00", "2026-03-01t15:00:00+01", "2026/3/1 2:00:00 PM",
    "2026-03-01 09:00:00.000 -0500", "20260301T140000Z", "01/Mar/2026:15:00:00 +0100",
    "Sun, 01 Mar 2026 14:00:00 GMT", "March 1st, 2026 14:00", "2026-03-01 14:00:00,0 UTC",
    "1772373600000", "Sun Mar  1 14:00:00 2026", "Sun Mar 01 15:00:00 +0100 2026",
    "Sun Mar  1 02:00:00 PM UTC 2026", "Mar 1, 2026, 2:00:00\u202fPM", "March 1, 2026 at 2:00 p.m.",
    "Sun Mar 01 2026 15:00:00 GMT+0100 (Central European Standard Time)", "2026年3月1日 14:00",
    "2026-03-01T15:00+01:00[Europe/Paris]", "2026-03-01 15:00:00 +0100 CET", "2026.03.01 14:00",
    "01-MAR-2026 14:00", "1. March 2026 14:00", " 2026-03-01 14:00:00.000000000Z ",
    "2026-03-01 14:00:00 +0000 UTC",
]  # fmt: skip
NOT_TIMES = ["01/03/2026", "13/03/2026", "2026-02-29T00:00:00Z", "2026-03-01T24:00:00.000Z", "soon"]
NOT_TIMES += ["01-03-26", "1 Mar 26", "Mar  1 14:00:00", "2026-03-01 14:00 CST"]
NOT_TIMES += ["2026-03-01 14:00 UTC CST", "2026-03-01 02:00 +01 PM", "2026-03-01T14:00[Asia/Tokyo]"]


def computed(project, records, expressions, *flags):
    project.write("in.jsonl", records)
    project.pipeline(
        origins=[{"file": {"path": "in.jsonl"}}],
        processors=[{"select": expressions}],
        destinations=[{"stdout": {}}],
    )
    return project.run(*flags, env={"TZ": "America/Chicago"}).records()


def test_values(project):
    (row,) = computed(project, [RECORD], {text: text for text in VALUES})
    assert row == VALUES


def test_spellings_of_a_time(project):
    rows = computed(project, [{"t": t} for t in SPELLINGS + NOT_TIMES], {"t": "t::timestamp"})
    assert rows == [{"t": "2026-03-01T14:00:00.000Z"}] * len(SPELLINGS)
    assert [json.loads(reject["raw"])["t"] for reject in project.rejects()] == NOT_TIMES


@pytest.mark.parametrize(
    ("test", "good", "bad", "reason"),
    [
        (
            "v >= '2026-03-01'",
            "1 Mar 2026",
            ["01/03/2026", "1 März 2026", "2026-02-30"],
            "strptime",
        ),
        ("v = '2026-03-01'", "2026/3/1", ["1.3.2026", "03-01-26"], "strptime"),
        ("v in ('2026-03-01', '2026-03-02')", "2026/3/1", ["01/03/2026"], "strptime"),
        ("v between '2026-01-01' and '2027-01-01'", "2026/3/1", ["01/03/2026"], "strptime"),
        (
            "10 < v",
            "11",
            ["$5", "(5)", "5-", "1,5", "5 kg", "\u22125", "#DIV/0!", "NaN"],
            "not a number",
        ),
    ],
)
def test_a_comparison_does_not_pass_over_a_spelling_in_silence(project, test, good, bad, reason):
    values = [good, *bad, "word", None]
    rows = computed(project, [{"v": v} for v in values], {"v": "v", "holds": test})
    assert [row["v"] for row in rows] == [good, "word", None]
    assert rows[0]["holds"] is True and rows[2]["holds"] is None
    assert [reason in reject["reason"] for reject in project.rejects()] == [True] * len(bad)


@pytest.mark.parametrize("number", [46082, 20260301, 1772323200])
def test_a_number_that_is_no_count_of_milliseconds_gets_advice_that_works(project, number):
    project.write("in.jsonl", [{"x": number}] * 3)

    def run(expression):
        project.pipeline(
            origins=[{"file": {"path": "in.jsonl", "track_offsets": False}}],
            processors=[{"select": {"day": f"date({expression})"}}],
            destinations=[{"stdout": {}}],
        )
        return project.run()

    (warning,) = [line for line in run("x").stderr.splitlines() if "1970" in line]
    mended = run(warning.split(", use ")[1])
    assert mended.records() == [{"day": "2026-03-01"}] * 3
    assert "1970" not in mended.stderr


def test_a_failure_rejects_its_record_alone(project):
    failures = {
        "most + 1": "overflow",
        "most * x * 1e300": "overflow",
        "n / zero": "division by zero",
        "cast(word as integer)": "'abc' is not a number",
        "cast(most + 0.0 as bigint)": "overflow",
        "date_trunc('day', word)": "not a time",
        "ts + interval 9000 years": "overflow",
        "repeat(word, most)": "limit",
        "regexp_matches(repeat('a', n * 9) || '!', '^(a|a?)+$')": "work limit",
    }
    branches = " ".join(f"when {i} then {text}" for i, text in enumerate(failures))
    records = [{**RECORD, "i": i} for i in range(len(failures) + 1)]
    assert computed(project, records, {"v": f"case i {branches} else 0 end"}) == [{"v": 0}]
    for reject, reason in zip(project.rejects(), failures.values(), strict=True):
        assert reason in reject["reason"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("uper(s)", "upper"),
        ("n +", "expression ends"),
        ("sum(n)", "aggregate"),
        ("stddev_pop(n)", "aggregate"),
        ("substr(s)", "too few"),
        ("date_trunc('fortnight', ts)", "fortnight"),
        ("hour(ts, 'Mars/Olympus')", "time zone"),
        ("regexp_matches(s, '(')", "regular expression"),
        ("strptime(s, 'yyyy-MM-dd')", "% directives"),
        ("n + cast('x' as integer)", "not a number"),
        ("meta('colour')", "colour"),
        pytest.param("(" * 50000 + "1" + ")" * 50000, "nested", id="brackets"),
        pytest.param("n" + "+n" * 50000, "nested", id="chain"),
    ],
)
def test_a_wrong_expression_is_refused(project, text, message):
    project.pipeline(
        origins=[{"file": {"path": "in.jsonl"}}],
        processors=[{"filter": text}],
        destinations=[{"stdout": {}}],
    )
    assert message in project.refused()


COLUMNS = {
    "i": "bigint",
    "j": "bigint",
    "x": "double",
    "s": "varchar",
    "p": "varchar",
    "t": "timestamp",
    "u": "timestamp",
}
UNITS = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"]
# By type: I integer, F double, S text, B boolean, T time. The first list holds the leaves.
GRAMMAR = {
    "I": (["i", "j", "3", "0", "(-2)"], [
        "({I} + {I})", "({I} - {I})", "({I} * j)", "({I} // nullif({I}, 0))", "({I} % nullif({I}, 0))",
        "abs({I})", "length({S})", "strpos({S}, p)", "coalesce({I}, {I})", "greatest({I}, {I})",
        "case when {B} then {I} else {I} end", "cast({F} as bigint)", "round({I}, -1)",
        "date_part('{U}', {T})", "date_diff('{U}', {T}, {T})", "dayofyear({T})", "isodow({T})",
    ]),
    "F": (["x"], [
        "({F} + {I})", "({F} * x)", "({I} / nullif({F}, 0))", "floor({F})", "round({F}, 1)",
        "sqrt(abs({F}))", "least({F}, {F})", "if({B}, {F}, {F})",
    ]),
    "S": (["s", "p", "'a'"], [
        "upper({S})", "lower({S})", "({S} || {S})", "concat({S}, {I}, 'z')", "substr({S}, j, 2)",
        "left({S}, j)", "right({S}, j)", "trim({S})", "rtrim({S}, p)", "replace({S}, p, 'xy')",
        "lpad({S}, 5, '.-')", "split_part({S}, ' ', j)", "reverse({S})", "nullif({S}, p)",
        "regexp_replace({S}, '[ab]+', '<\\0>', 'g')", "regexp_extract({S}, '(.)b', 1)",
        "('h' || md5({S}))", "strftime({T}, 'on %a %-d %b %Y %I:%M %p, day %j week %V')",
    ]),
    "B": (["(i > 0)", "true"], [
        "({I} < {I})", "({I} = {I})", "({F} >= {I})", "({S} = {S})", "({S} < {S})", "({T} <= {T})",
        "({B} and {B})", "({B} or {B})", "(not {B})", "({S} is null)", "({I} in (0, 3, j))",
        "({I} between j and {I})", "({S} like '%a_b%')", "({S} ilike p || '%')", "contains({S}, p)",
        "({I} is distinct from {I})",
    ]),
    "T": (["t::timestamp", "u::timestamp"], [
        "date_trunc('{U}', {T})::timestamp", "({T} + interval (j) month)", "({T} - interval (i) hour)",
        "time_bucket(interval 35 minutes, {T})", "time_bucket(interval 5 months, {T})",
    ]),
}  # fmt: skip


def random_expression(chance, kind, depth):
    if kind == "U":
        return chance.choice(UNITS)
    leaves, forms = GRAMMAR[kind]
    if depth == 0:
        return chance.choice(leaves)
    first, *rest = chance.choice(forms).split("{")
    return first + "".join(
        random_expression(chance, part[0], chance.randrange(depth)) + part[2:] for part in rest
    )


def random_record(chance):
    def text(most):
        return "".join(chance.choices("abAB éÉж字", k=chance.randint(0, most)))

    def time():
        moment = datetime.datetime(1971, 1, 1) + datetime.timedelta(
            milliseconds=chance.randrange(2 * 10**12)
        )
        return moment.isoformat(timespec=chance.choice(["seconds", "milliseconds"])) + "Z"

    record = {
        "i": chance.randint(-999, 999), "j": chance.randint(-4, 4), "x": chance.randint(-800, 800) / 8,
        "s": text(8), "p": text(2), "t": time(), "u": time(),
    }  # fmt: skip
    return {name: None if chance.random() < 0.1 else value for name, value in record.items()}


@pytest.mark.parametrize(
    "seed", [1, 2, 3] + [pytest.param(seed, marks=pytest.mark.soak) for seed in range(4, 40)]
)
def test_random_expressions_agree_with_duckdb(project, seed):
    chance = random.Random(seed)
    records = [random_record(chance) for _ in range(150)]
    texts = [random_expression(chance, kind, 3) for kind in "IFSBT" * 40]
    rows = computed(
        project, records, {f"c{i}": text for i, text in enumerate(texts)}, "--threads", seed % 4 + 1
    )
    with duckdb.connect(config={"threads": 1}) as peer:
        query = f"select {', '.join(texts)} from read_json(?, columns = {COLUMNS})"
        expected = peer.execute(query, [str(project / "in.jsonl")]).fetchall()
    for record, row, wanted_row in zip(records, rows, expected, strict=True):
        for text, found, wanted in zip(texts, row.values(), wanted_row, strict=True):
            if isinstance(wanted, datetime.datetime):
                wanted = wanted.isoformat(timespec="milliseconds") + "Z"
            close = isinstance(wanted, float) and found is not None and math.isclose(found, wanted)
            assert close or found == wanted, (text, record)
