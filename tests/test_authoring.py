"""init, preview, test, help, the schema, completions and the man page."""

import csv
import io
import os
import subprocess

import jsonschema
import pytest
import yaml

from support import ROOT, WEIR, require_tool, shared_data

TESTED = """
    origins: [{file: {path: in.ndjson}}]
    processors:
      - filter: status < 500
      - aggregate: {by: [host], compute: {bytes: sum(bytes)}}
    destinations: [{sqlite: {path: out.db, table: hosts}}]
"""


def summary(project, name):
    return list(csv.DictReader(io.StringIO(project.read(f"out/{name}-summary.csv"))))


@pytest.mark.parametrize(
    ("data", "name", "records", "column"),
    [
        ("online-retail", "online-retail", 25281, "sum_Quantity"),
        ("access-log/access.log", "access", 9999, "sum_bytes"),
        ("earthquakes/earthquakes.ndjson", "earthquakes", 1707, "sum_mag"),
        ("nyc-weather/weather.csv", "weather", 26115, "day"),
    ],
)
def test_init_works_on_public_data(project, data, name, records, column):
    project.weir("init", shared_data(data))
    project.run(file=f"{name}.yaml")
    rows = summary(project, name)
    assert sum(int(row["records"]) for row in rows) == records
    assert column in rows[0]


def test_init_quotes_awkward_names_and_keeps_an_existing_file(project):
    rows = [
        {'a: "b" #${c}': "xy"[i % 2], "select": i, "x\u2028y": {"in.ner": 1.5}} for i in range(4)
    ]
    project.write("my ${data}.ndjson", rows)
    project.weir("init", "my ${data}.ndjson", "-o", "pipeline.yaml")
    project.run()
    assert [list(row.values()) for row in summary(project, "my")] == [
        ["x", "2", "2", "1.5"],
        ["y", "2", "4", "1.5"],
    ]
    again = ["init", "my ${data}.ndjson", "-o", "pipeline.yaml"]
    assert "--force" in project.weir(*again, status=2).stderr
    project.weir(*again, "--force")
    assert "absent.csv" in project.weir("init", "absent.csv", status=[1, 2]).stderr


def test_init_does_not_add_up_epoch_times(project):
    project.write("a.ndjson", [{"ts": 1767225600, "sent_at": 1767225601, "hits": 2}])
    written = project.weir("init", "a.ndjson", "-o", "-").stdout
    assert "sum(hits)" in written and "(ts)" not in written and "(sent_at)" not in written


def test_preview_shows_each_stage_and_touches_nothing(project):
    project.pipeline(TESTED)
    project.write(
        "in.ndjson",
        [{"host": "a\x1b[2J", "status": s, "bytes": 10, "note": 0} for s in (200, 503, 200)],
    )
    project.append("in.ndjson", "broken\n")
    shown = project.weir("preview", "pipeline.yaml").stdout
    assert "origin file: 3 records" in shown
    assert "processor filter: 2 records" in shown
    assert "1 rejected" in shown
    assert "note" in shown, "fields that no stage needs are shown too"
    assert "\x1b" not in shown
    stages = project.weir("preview", "pipeline.yaml", "--json", "--limit", "2").json()
    assert [stage["count"] for stage in stages] == [2, 1, 1, 1]
    assert stages[2]["records"] == [{"host": "a\x1b[2J", "bytes": 10}]
    assert sorted(path.name for path in project.path.iterdir()) == ["in.ndjson", "pipeline.yaml"]


def test_test_shows_a_diff(project):
    project.pipeline(
        TESTED
        + """
    tests:
      - name: sums, in any order
        input: [{host: b, status: 200, bytes: 0.1}, {host: b, status: 200, bytes: 0.2}, {host: a, status: 200}]
        expect: [{host: b, bytes: 0.3}, {host: a}]
      - name: wrong on purpose
        input: [{host: a, status: 200, bytes: 1}, {host: a, status: 200, bytes: lots}]
        expect: {aggregate: [{host: a, bytes: 2}]}
    """
    )
    shown = project.weir("test", "pipeline.yaml", status=1).stdout
    lines = [line.strip() for line in shown.splitlines()]
    assert lines[0].startswith("ok") and lines[1].startswith("FAIL")
    assert '- {"host":"a","bytes":2}' in lines
    assert '+ {"host":"a","bytes":1}' in lines
    assert "rejects: expected 0, got 1" in lines
    assert lines[-1] == "1 passed, 1 failed"
    assert [path.name for path in project.path.iterdir()] == ["pipeline.yaml"]

    project.pipeline(TESTED)
    assert "no tests" in project.weir("test", "pipeline.yaml", status=2).stderr


def test_help_comes_from_the_tables(project):
    shown = project.weir("help", "file").stdout
    assert all(part in shown for part in ("(origin)", "(destination)", "max_batch_size"))
    functions = project.weir("help", "functions").stdout
    assert "date_trunc(" in functions and "percentile(" in functions
    assert "Did you mean 'aggregate'" in project.weir("help", "agregate", status=2).stderr


def test_the_schema_takes_the_examples_and_refuses_a_misspelling(project):
    schema = project.weir("help", "schema").json()
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    for name in ("shop", "access-log", "weather"):
        validator.validate(yaml.safe_load((ROOT / f"examples/{name}.yaml").read_text()))
    assert validator.is_valid(yaml.safe_load(TESTED))
    assert not validator.is_valid(yaml.safe_load(TESTED.replace("table:", "tabel:")))


def test_the_reference_pages_are_current(project):
    env = {**project.env, "WEIR": WEIR}
    subprocess.run([ROOT / "scripts/reference", project.path], env=env, check=True)
    stale = [
        page.name
        for page in project.path.iterdir()
        if page.read_bytes() != (ROOT / "docs/reference" / page.name).read_bytes()
    ]
    assert stale == [], "run `make reference`"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("pre", ["preview"]),
        ("run x.yaml --dr", ["--drain"]),
        ("help agg", ["aggregate"]),
        ("run x", []),
    ],
)
def test_bash_completes(project, typed, offered):
    script = project.weir("completion", "bash").stdout
    script += f"COMP_WORDS=(weir {typed}); COMP_CWORD={len(typed.split())}\n"
    script += '_weir; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered


def test_zsh_completes(project):
    script = "compdef() { :; }; compadd() { echo $@; }\n" + project.weir("completion", "zsh").stdout
    script += "words=(weir run --); CURRENT=3; _weir"
    offered = subprocess.check_output([require_tool("zsh"), "-fc", script], text=True).split()
    assert "--drain" in offered and "preview" not in offered


def test_the_man_page_renders_without_warnings(project):
    page = project.write("weir.1", project.weir("help", "man").stdout)
    done = subprocess.run(
        [require_tool("groff"), "-man", "-ww", "-Tascii", "-P-cbou", page],
        capture_output=True,
        text=True,
        env={"PATH": os.environ["PATH"]},
    )
    assert done.stderr == ""
    assert "--drain" in done.stdout
