"""Files as people save them give what clean ones give, or a message that names the option."""

import csv
import gzip
import io
import json
import re
import subprocess
import unicodedata
from collections import defaultdict
from pathlib import Path

import pytest

from support import require_tool, shared_data

HEADER = ["id", "city", "café", "amount", "day"]
ROWS = [
    [1, "São Paulo", "a, b; c", 1234.5, "2026-03-01"],
    [2, "Köln", 'said "no"', -0.25, "2026-03-02"],
    [3, "São Paulo", "two\nlines", 1000000.75, "2026-03-13"],
    [4, "Besançon", "5 € – net", 12, "2026-03-14"],
]
RECORDS = [dict(zip(HEADER, row)) for row in ROWS]


def table(rows=ROWS, header=HEADER, number=str, **dialect):
    out = io.StringIO()
    writer = csv.writer(out, **{"lineterminator": "\n", **dialect})
    writer.writerow(header)
    writer.writerows([*row[:3], number(row[3]), *row[4:]] for row in rows)
    return out.getvalue()


def marks(thousands, decimal):
    return lambda number: f"{number:,}".translate({ord(","): thousands, ord("."): decimal})


def lines(end="\n", **style):
    return "".join(json.dumps(record, ensure_ascii=False, **style) + end for record in RECORDS)


def zstd(data):
    return subprocess.run([require_tool("zstd")], input=data, capture_output=True).stdout


def common_forms(text):
    data = text.encode()
    return {
        "clean": text,
        "mark": "\ufeff" + text,
        "utf-16le": ("\ufeff" + text).encode("utf-16-le"),
        "utf-16be": ("\ufeff" + text).encode("utf-16-be"),
        "utf-16 unmarked": text.encode("utf-16-le"),
        "unended": text[:-1],
        "blank lines": "\n" + text + "\n \n\n",
        "gzip members": gzip.compress(data[:70]) + gzip.compress(data[70:]) + bytes(9),
        "zstd frames": zstd(data[:70]) + zstd(data[70:]),
        "gzip of utf-16": gzip.compress(text.encode("utf-16")),
        "東京 été": text,
    }


def csv_forms():
    first, rest = table(ROWS[:2]), table(ROWS[2:])
    return common_forms(table()) | {
        "windows-1252": table().encode("cp1252"),
        "crlf": table(lineterminator="\r\n"),
        "cr": table(lineterminator="\r", quoting=csv.QUOTE_NONNUMERIC),
        "semicolons": table(delimiter=";"),
        "tabs": table(delimiter="\t"),
        "pipes": table(delimiter="|"),
        "sep line": "sep=^\r\n" + table(delimiter="^"),
        "decimal commas": table(delimiter=";", number=marks("", ",")),
        "quoted decimal commas": table(number=marks("", ",")),
        "german": table(delimiter=";", number=marks(".", ",")),
        "english": table(number=marks(",", ".")),
        "french": table(delimiter=";", number=marks("\u202f", ",")),
        "spaced": table(delimiter=";", number=marks(" ", ",")),
        "swiss": table(delimiter=";", number=marks("'", ".")),
        "all quoted": table(quoting=csv.QUOTE_ALL),
        "title": "Sales report\nMarch 1, 2026\n\n" + table(),
        "padded title": "Sales;;;;\nPrinted:;today;;;\n;;;;\n" + table(delimiter=";"),
        "empty rows": first + ',,,,\n\n"","","","",""\n' + rest.split("\n", 1)[1] + ",,,,\n",
        "empty columns": table([[*row, "", ""] for row in ROWS], [*HEADER, "", ""]),
        "upper case": table(header=[name.upper() for name in HEADER]),
        "spaces in header": table(header=[f" {name} " for name in HEADER]),
        "decomposed header": table(header=[unicodedata.normalize("NFD", n) for n in HEADER]),
        "units": table([["", "", "", "EUR", "[date]"], *ROWS]),
        "true minus sign": table().replace("-0.25", "\u22120.25"),
        "spaces around numbers": table(number=lambda number: f" {number} "),
        "spaces after commas": re.sub(r',(?=[^ "])', ", ", table()),
        "header again": first + "\ufeff" + rest,
        "name again": table([[*row, "x"] for row in ROWS], [*HEADER, "city"]),
    }


def json_forms():
    return common_forms(lines()) | {
        "crlf": lines("\r\n"),
        "cr": lines("\r"),
        "indented": " " + lines(" \n\t"),
        "escaped": "".join(json.dumps(record) + "\n" for record in RECORDS),
        "pretty": lines(indent=2),
        "pretty crlf": lines(indent="\t").replace("\n", "\r\n"),
        "run together": lines(""),
        "two on a line": lines().replace("}\n", "}", 1),
        "array": json.dumps(RECORDS),
        "pretty array": json.dumps(RECORDS, indent=4),
        "two arrays": json.dumps(RECORDS[:1]) + "\n" + json.dumps(RECORDS[1:]),
        "decomposed key": lines().replace("café", "cafe\u0301"),
    }


def read(project, files, processors=(), flags=(), out="out.ndjson", run=None, **options):
    for name, content in files.items():
        project.write(f"in/{name}", content)
    project.pipeline(
        origins=[{"file": {"path": "in/*", **options}}],
        processors=list(processors),
        destinations=[{"file": {"path": out}}],
    )
    result = project.run(*flags, **(run or {}))
    return project.records(out) if out.endswith("json") and not result.returncode else result


def by_file(records):
    groups = defaultdict(list)
    for record in records:
        groups[Path(record.pop("file")).stem].append(record)
    return groups


FILE = {"file": "meta('file')"}


@pytest.mark.parametrize("way", ["vector", "portable", "one by one"])
@pytest.mark.parametrize("ending, forms", [("csv", csv_forms), ("json", json_forms)])
def test_every_form_reads_as_the_clean_one(project, ending, forms, way):
    files = {f"{name}.{ending}": content for name, content in forms().items()}
    select = [{"select": {name: f'"{name}"' for name in HEADER} | FILE}]
    env = {"WEIR_SIMD": way, "LC_ALL": "de_DE.UTF-8", "TZ": "Asia/Kolkata"}
    options = {"max_batch_size": 1} if way == "one by one" else {}
    found = by_file(read(project, files, select, ["--drain"], run={"env": env}, **options))
    assert project.rejects() == []
    assert found == {Path(name).stem: RECORDS for name in files}


def test_the_content_gives_the_format_where_the_name_does_not(project):
    prose = "Hello, world\nGoodbye, all\n"
    files = {"a": lines(), "b.txt": table(delimiter="\t"), "c.log": lines(), "d.txt": prose}
    text = [{"line": line} for line in prose.splitlines()]
    assert read(project, files) == RECORDS * 3 + text


def test_csv_spectrum(project):
    paths = sorted(shared_data("csv-spectrum").glob("*.csv"))
    files = {path.name: path.read_bytes() for path in paths}
    found = by_file(read(project, files, [{"set": FILE}], types="text", nulls=[]))
    assert len(found) == 11
    assert found == {
        path.stem: json.loads(path.with_suffix(".json").read_bytes()) for path in paths
    }


@pytest.mark.parametrize("simd", ["vector", "portable"])
def test_json_test_suite(project, simd):
    texts = {p.name: p.read_bytes() for p in shared_data("json-test-suite").glob("y_*.json")}
    files = {name: b'{"v":' + text + b"}\n" for name, text in texts.items()}
    select = [{"select": {"v": "v"} | FILE}]
    found = by_file(read(project, files, select, run={"env": {"WEIR_SIMD": simd}}))
    assert len(found) == 95
    assert found == {Path(name).stem: [{"v": json.loads(text)}] for name, text in texts.items()}


def test_a_bad_json_line_costs_only_itself(project):
    bad = [b'{"n":01}', b'{"n":1,}', b'{"n":1', b'{"n":"\xe9"}', b'{"n":"\\x"}', b'{"n":1.}']
    bad += [b'{"n":"\t"}', b"[1]", b"7", b'{"n":1} x', b'{"m":tru}', b'{"m":"\xed\xa0\x80"}']
    bad += [b'{"m":' + b"[" * 100_000, b'{"m":' + b"[" * 300 + b"]" * 300 + b"}"]
    good = b'{"n":1}\n' * 99
    records = read(
        project, {"a.json": b"".join(good + line + b"\n" for line in bad)}, [{"select": ["n"]}]
    )
    rejects = project.rejects()
    assert records == [{"n": 1}] * 99 * len(bad)
    assert [r["position"].rsplit(":", 1)[1] for r in rejects] == [
        str(100 * (i + 1)) for i in range(len(bad))
    ]
    assert rejects[0]["raw"] == '{"n":01}'
    assert "encoding: windows-1252" in rejects[3]["reason"]


def test_a_broken_pretty_record_costs_only_itself(project):
    text = '{\n "n": 1\n}\n{\n "n": 2\n{\n "n": "3\n}\n{\n "n": 4\n}\n'
    assert read(project, {"a.json": text}) == [{"n": 1}, {"n": 4}]
    assert [r["position"].rsplit(":", 1)[1] for r in project.rejects()] == ["4", "6"]


def test_a_bad_csv_row_costs_only_itself(project):
    text = 'n,s\n1,5" disk\n2\n3,a,b\n4,"open\n5,"x\ny"\n6,"a"b\n7,z\n8,"never\n9,end\n'
    assert [record["n"] for record in read(project, {"a.csv": text})] == [1, 5, 7, 9]
    assert [r["raw"] for r in project.rejects()] == ["2", "3,a,b", '4,"open', '6,"a"b', '8,"never']
    assert [r["position"].rsplit(":", 1)[1] for r in project.rejects()] == [
        "3",
        "4",
        "5",
        "8",
        "10",
    ]


def test_json_in_windows_1252_is_read_when_asked(project):
    files = {"a.json": lines().encode("cp1252"), "b.json": lines(indent=1).encode("cp1252")}
    assert read(project, files, encoding="windows-1252") == RECORDS * 2


def test_windows_1252_far_into_a_file(project):
    text = "n,s\n" + "1,plain\n" * 20_000 + "2,été\n"
    assert read(project, {"a.csv": text.encode("cp1252")}, [{"filter": "n = 2"}]) == [
        {"n": 2, "s": "été"}
    ]


def test_both_unicode_forms_are_one_value_and_keep_their_spelling(project):
    forms = ["São", "Sa\u0303o"]
    files = {"a.csv": "city\n" + "\n".join(forms), "b.json": [{"city": form} for form in forms]}
    count = [{"aggregate": {"by": ["city"], "compute": {"n": "count(*)"}}}]
    assert read(project.fresh(), files, count) == [{"city": "São", "n": 4}]
    assert len(read(project.fresh(), files, count, normalize=False)) == 2
    steps = [{"filter": "city = 'São'"}, {"select": ["city"]}]
    assert read(project.fresh(), files, steps) == [{"city": form} for form in forms * 2]


def test_cells_are_numbers_only_as_json_spells_them(project):
    text = "a;b;c;d;e;f\n0870;1e3;NA;;192.168.100.200;555 123 456\n"
    expected = {
        "a": "0870",
        "b": 1000,
        "c": "NA",
        "d": None,
        "e": "192.168.100.200",
        "f": "555 123 456",
    }
    assert read(project, {"a.csv": text}) == [expected]


def test_types_and_nulls(project):
    text = "zip,n,on,at\n12345,007,yes,2026-03-01 14:00\n-,-,-,-\n1,1.5,no,2026-03-01\n1,1,no,01/02/2026\n"
    types = {"zip": "text", "n": "integer", "on": "boolean", "at": "time"}
    assert read(project, {"a.csv": text}, types=types, nulls=["-"]) == [
        {"zip": "12345", "n": 7, "on": True, "at": "2026-03-01T14:00:00.000Z"},
        dict.fromkeys(types),
    ]
    reasons = [reject["reason"] for reject in project.rejects()]
    assert len(reasons) == 2 and "integer" in reasons[0] and "strptime" in reasons[1]


def test_a_table_without_a_header(project):
    files = {"a.csv": "ann,30\nbob,25\n"}
    assert read(project.fresh(), files)[0] == {"column1": "ann", "column2": 30}
    assert read(project.fresh(), files, columns=["name", "age"])[0] == {"name": "ann", "age": 30}


def test_no_record_is_taken_for_a_title(project):
    files = {"a.csv": "a,b,,\nw,x,y,z\n", "b.csv": "a,b\n1,2,3\n4,5,6\n7,8\n"}
    assert len(read(project, files)) == 2
    assert len(project.rejects()) == 2


@pytest.mark.parametrize("options", [{}, {"max_batch_size": 1}], ids=["whole", "one by one"])
def test_a_total_row_is_never_added_in_unasked(project, options):
    totals = ["Subtotal,,3", '"TOTAL:","","1,003"', ",Grand Total,1003", "Summe,2,1003"]
    rows = ["Total,France,1", "total,,2", "Totally,,1000", "Total,,"]
    files = {"a.csv": "name,place,n\n" + "".join(f"{a}\n{b}\n" for a, b in zip(rows, totals))}
    numbers = [1, 2, 1000, None]
    for choice, rejected in [({}, totals), ({"totals": "skip"}, [])]:
        fresh = project.fresh()
        assert [
            r["n"] for r in read(fresh, files, flags=["--drain"], **choice, **options)
        ] == numbers
        assert [r["raw"] for r in fresh.rejects() if "`totals`" in r["reason"]] == rejected
    assert len(read(project, files, flags=["--drain"], totals="keep", **options)) == 8


def test_a_total_row_may_hold_shares_money_and_dashes(project):
    totals = ["Total,3,100%", 'Total,3,"$1,200.50"', "Total,3,12.5 €", "Total,-,3"]
    rows = ["North,3,100%", "Total,3,%", "Total,3,$x", "Total,-,-"]
    assert len(read(project, {"a.csv": "\n".join(["name,n,other", *rows, *totals, ""])})) == 4
    assert [reject["raw"] for reject in project.rejects()] == totals


def test_no_record_is_taken_for_a_row_of_units(project):
    files = {"a.csv": "k,n\nann,kg\nbob,5\n", "b.csv": "k,n\n,NA\nbob,5\n"}
    files |= {"c.csv": "k,n\n,(5)\nbob,5\n", "d.csv": "k,size\n,m\nbob,l\n"}
    assert len(read(project, files)) == 8
    assert len(read(project.fresh(), {"a.csv": "k,n\n,kg\nbob,5\n"}, skip_lines=0)) == 2


def test_a_lone_letter_above_a_number_is_a_record(project):
    files = {"a.csv": "size,n\nm,\n38,1\n40,2\n", "b.csv": "size,n\nm,s\n42,3\n"}
    log = read(project, files, out="out.csv").stderr
    assert project.read("out.csv") == "size,n\nm,\n38,1\n40,2\n42,3\n"
    assert re.findall(r"warning.*(\w)\.csv.*row of units", log) == ["b"]


@pytest.mark.parametrize(
    "text, option, first",
    [
        ("name\nSmith, John\nDoe, Jane\n", {"delimiter": ";"}, {"name": "Smith, John"}),
        ("full name\nSmith, John\n", {"delimiter": ";"}, {"full name": "Smith, John"}),
        ("Staff\nname,city\nann,Rome\n", {"skip_lines": 1}, {"name": "ann", "city": "Rome"}),
        (
            ",,c\nann,x,y\nbob,z,w\n",
            {"skip_lines": 0},
            {"column1": "ann", "column2": "x", "c": "y"},
        ),
    ],
)
def test_a_title_that_could_be_the_header_is_not_guessed(project, text, option, first):
    message = read(project, {"a.csv": text}, run={"status": 1}).stderr
    assert "a title or the header" in message and f"`{next(iter(option))}`" in message
    assert read(project.fresh(), {"a.csv": text}, **option)[0] == first


def test_a_plain_title_above_text_is_passed_over(project):
    titles = ["Staff\n\n", "Our staff\n", "Staff,\n"]
    files = {f"{i}.csv": title + "name,city\nann,Rome\n" for i, title in enumerate(titles)}
    assert read(project, files) == [{"name": "ann", "city": "Rome"}] * 3


def test_a_quoted_empty_cell_of_a_lone_column_is_a_record(project):
    files = {"a.csv": 'k\n""\na\n\n""\r\nb\n'}
    assert [record["k"] for record in read(project, files)] == [None, "a", None, "b"]


@pytest.mark.parametrize("options", [{}, {"max_batch_size": 1}], ids=["whole", "one by one"])
def test_short_forms_are_numbers_among_numbers(project, options):
    text = "n,code,phone\n1,+1,5551234\n.5,+44,+4930123456\n+3,+49,5551235\n-.25,+1,5551236\n"
    select = [{"select": ["n", "code", "phone"]}]
    records = read(project, {"a.csv": text}, select, ["--drain"], **options)
    assert [record["n"] for record in records] == [1, 0.5, 3, -0.25]
    assert records[1] == {"n": 0.5, "code": "+44", "phone": "+4930123456"}


@pytest.mark.parametrize(
    "stage",
    [
        {"latest": {"by": ["k"], "sort": "t"}},
        {"latest": {"by": ["k"], "sort": ["k", "t"]}},
        {"aggregate": {"compute": {"least": "min(t)", "most": "max(t)"}}},
        {"aggregate": {"compute": {"last": "max_by(k, t)"}}},
        {"sort": "t"},
    ],
)
def test_ordering_by_a_spelling_that_was_not_read_warns_once(project, stage):
    for cells, advice in [
        (["31/01/2026", "01/02/2026"], ["strptime"]),
        (["20", "007"], ["cast"]),
        (["2026-01-31", "01-Feb-2026", "NA"], []),
        (["007", "010", "12 Main St"], []),
    ]:
        text = "k,t\n" + "".join(f"a,{cell}\n" for cell in cells)
        log = read(project.fresh(), {"a.csv": text, "b.csv": text}, [stage], out="out.csv").stderr
        assert re.findall(r"`t` holds .* ordered as text.* with (strptime|cast)", log) == advice


def test_sort_takes_a_null_word_for_null(project):
    records = read(project, {"a.csv": "t\n1\nNA\n2\n"}, [{"sort": "t desc"}])
    assert [record["t"] for record in records] == [2, 1, "NA"]


@pytest.mark.parametrize(
    "cell, decimal, value", [("1,234", ",", 1.234), ("1.234", ",", 1234), ("1,234", ".", 1234)]
)
def test_an_ambiguous_number_is_not_guessed(project, cell, decimal, value):
    files, select = {"a.csv": f"k;n\na;{cell}\nb;5\n"}, [{"select": ["n"]}]
    assert read(project, files, select) == [{"n": 5}]
    assert "`decimal`" in project.rejects()[0]["reason"]
    assert read(project.fresh(), files, select, decimal=decimal) == [{"n": value}, {"n": 5}]


def test_a_later_batch_reads_a_file_as_the_first_did(project):
    read(project, {"a.csv": "Report\nk;n\na;0,5\nb;7\n"})
    project.append("in/a.csv", "c;1.234\n")
    assert [record["n"] for record in read(project, {})] == [0.5, 7, 1234]


def test_a_line_end_that_comes_late_makes_no_record(project):
    read(project, {"a.log": "one\n\ntwo"})
    project.append("in/a.log", "\nthree\n")
    assert [record["line"] for record in read(project, {})] == ["one", "", "two", "three"]


@pytest.mark.parametrize(
    "content, message",
    [
        ("a,b;c\nd,e;f\n", "`delimiter`"),
        ("name,2026\nann,5\n", "`header`"),
        ('a,"b\n1,2\n', "quotes"),
        (b"PK\3\4 and so on", "Excel"),
        ("a,b\n1,2\n".encode("utf-32"), "UTF-32"),
        (gzip.compress(b"a,b\n1,2\n")[:-8] + bytes(8), "damaged"),
    ],
    ids=lambda value: value if len(value) < 15 and isinstance(value, str) else "file",
)
def test_what_cannot_be_read_is_named(project, content, message):
    assert message in read(project, {"a.csv": content}, run={"status": 1}).stderr


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": "::"},
        {"decimal": "x"},
        {"types": {"a": "money"}},
        {"columns": ["a", "a"]},
        {"nulls": {"a": 1}},
        {"skip_lines": -1},
        {"thousands": ",", "decimal": ","},
        {"header": True, "format": "json"},
    ],
)
def test_a_wrong_option_is_refused(project, options):
    assert next(iter(options)) in read(project, {}, run={"status": 2}, **options).stderr


def test_csv_output_is_quoted_and_runs_no_formula(project):
    cells = ["=1+1", "@x", "-2+3", "\tx", "-5", -5, "+1.5", 'a"b', "a,b", "a\nb", "", None]
    read(project, {"a.json": [{"=k": cell, "n": 1} for cell in cells]}, out="out.csv")
    assert [row[0] for row in csv.reader(io.StringIO(project.read("out.csv")))] == [
        *["'=k", "'=1+1", "'@x", "'-2+3", "'\tx", "-5", "-5", "+1.5", 'a"b', "a,b", "a\nb", "", ""]
    ]


def test_untouched_values_leave_as_they_were_spelt(project):
    text = (
        '{"a":1046.8333333333335,"b":2882429806056571124,"c":1.50,"d":-0,"e":"\\u00e9\\/","f":1E400}\n'
        * 200
    )
    read(project, {"a.json": text}, [{"select": list("abcdef")}])
    assert project.read("out.ndjson") == text
