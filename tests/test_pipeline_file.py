"""Pipeline files: YAML as people save it, parameters, and errors that point at their cause."""

import json

import pytest

from support.forms import YAML_FORMS

COPY = """\
origins:
  - file:
      path: in.ndjson
processors:
  - set:
      city: {value: Zürich}
destinations:
  - stdout: {}
"""


def with_processors(text):
    return (
        f"origins: [{{file: {{path: in.ndjson}}}}]\ndestinations: [stdout]\nprocessors:\n{text}\n"
    )


@pytest.fixture(autouse=True)
def one_record(project):
    project.write("in.ndjson", [{"n": 1}])


@pytest.mark.parametrize("form", YAML_FORMS)
def test_reads_a_file_however_it_was_saved(project, form):
    project.write("my pipelines/größe.yaml", YAML_FORMS[form](COPY))
    project.write("my pipelines/in.ndjson", [{"n": 2}])
    assert project.run(file="my pipelines/größe.yaml").records() == [{"n": 2, "city": "Zürich"}]
    assert (project / "my pipelines/.weir").is_dir()


@pytest.mark.parametrize(
    ("saved", "encoding"),
    [(COPY.encode("utf-16")[:-1], "UTF-16"), (b"name: \x81\n", "Windows-1252")],
    ids=["utf-16", "windows-1252"],
)
def test_a_file_in_no_known_encoding_is_named(project, saved, encoding):
    project.write("pipeline.yaml", saved)
    assert f"not text in UTF-8 or {encoding}" in project.refused()


def test_reads_json_with_tabs_and_escapes(project):
    definition = {
        "origins": [{"file": {"path": "in.ndjson"}}],
        "processors": [{"set": {"face": {"value": "😀"}}}],
        "destinations": [{"stdout": {}}],
    }
    project.write("p.json", json.dumps(definition, indent="\t"))
    assert project.run(file="p.json").records() == [{"n": 1, "face": "😀"}]


def test_follows_yaml_1_2_and_anchors(project):
    project.pipeline(
        with_processors("  - set: {on: &word {value: no}, off: *word, z: {value: 0870}}")
    )
    assert project.run().records() == [{"n": 1, "on": "no", "off": "no", "z": "0870"}]


# The processors (from line 4), the place, and parts of the message.
MISTAKES = [
    ("  - fliter: n > 1", "4:5", ["fliter", "filter"]),
    ("  - aggregate:\n      compte: {n: count(*)}", "5:7", ["compte", "did you mean 'compute'"]),
    ("  - filter: n > > 1", "4:17", []),
    ('  - filter: "n > > 1"', "4:18", []),
    ("  - filter: |\n      n > 1\n      and n > > 1", "6:15", []),
    ("  - filter: n > 1\n    set: {a: 1}", "5:5", ["its own item"]),
    ("  - filter: n > 1\n    form: file", "5:5", ["did you mean 'from'"]),
    ("  - latest:\n    by: n", "5:5", ["indent it further"]),
    ("  - set: {a: substr(s, 1, 2)}", "4:14", ["a comma ends a value"]),
    ("  - set: {a: 1, a: 2}", "4:17", ["already given on line 4"]),
    ("  - set:\n      a: 'x' || s", "5:15", ["quotes of the other kind"]),
    ("  - set:\n      a: 'not yet paid'", "5:", ["took the outer quotes off"]),
    ("  - set:\n      a: {table}", "5:10", ['"{table}"']),
    ("  - set:\n      a: {table}_copy", "5:10", ["Put quotes around"]),
    ("  - set:\n\ta: 1", "5:1", ["tabs"]),
    ("  - set:\n      a:\u00a01\n      b: 2", "6:", ["no-break space"]),
    ("\u00a0\u00a0- filter: n > 1", "4:1", ["no-break space"]),
    ("  - filter: n > 1\n```", "5:1", ["``` lines"]),
    ("  - filter: !done", "4:13", ["NOT"]),
    ("  - filter: n > ${limit}", "4:17", ["'limit' has no value"]),
    ("  - filter: n > ${env:NOT_SET_ANYWHERE}", "4:17", ["NOT_SET_ANYWHERE is not set"]),
    ("  - filter: n > ${limit", "4:17", ["never closed"]),
    ("  filter: n > 1", "4:3", ["must be a list"]),
    ("mdoe: batch", "4:1", ["did you mean 'mode'"]),
    ("mode: stremaing", "4:7", ["one of batch, streaming", "Did you mean 'streaming'"]),
    ("interval: soon", "4:11", ["a duration"]),
    ("retries: -2", "4:10", ["at least -1"]),
    ("tests: [{input: [], expect: {stdot: []}}]", "4:30", ["did you mean 'stdout'"]),
    ("---\nname: other", "4:1", ["second document"]),
]


@pytest.mark.parametrize(("text", "place", "parts"), MISTAKES, ids=[m[0] for m in MISTAKES])
def test_a_mistake_is_placed_and_explained(project, text, place, parts):
    project.pipeline(with_processors(text))
    message = project.refused()
    assert message.startswith(f"pipeline.yaml:{place}")
    assert [part for part in parts if part not in message] == []
    assert sorted(path.name for path in project.path.iterdir()) == ["in.ndjson", "pipeline.yaml"]


def test_check_draws_a_caret_and_goes_on_to_the_next_file(project):
    project.pipeline(with_processors("  - filter: concat('é', n) = = 1"), "bad.yaml")
    project.pipeline(COPY, "good.yaml")
    lines = project.weir("check", "bad.yaml", "good.yaml", status=2).stderr.splitlines()
    assert lines[1] == "    4 |   - filter: concat('é', n) = = 1"
    assert lines[2] == "      |                              ^"
    assert lines[-1].startswith("good.yaml: ok")
    assert not (project / ".weir").exists()


def test_errors_show_neither_secrets_nor_escapes(project):
    project.pipeline(
        'origins: [{postgres: {url: "postgresql://me:hunter2@db/x", tabel: t}}]\ndestinations: [stdout]'
    )
    assert "hunter2" not in project.refused()
    project.pipeline('"\\e[2Jkey": 1')
    assert "\x1b" not in project.refused()


def test_parameters(project):
    project.pipeline("""
        parameters:
          stem: ${env:STEM:-in}
          source: ${stem}.ndjson
          note: plain
          kept: [n, note, home, literal, count]
        origins:
          - file:
              path: ${source}
              track_offsets: ${track:-false}
        processors:
          - set:
              note: {value: "${note}"}
              home: {value: "${env:PLACE}"}
              literal: {value: "$${note} $5"}
              count:
                value: ${count:-3}
          - select: ${kept}
        destinations: [stdout]
    """)
    row = {"n": 1, "note": "plain", "home": "here", "literal": "${note} $5", "count": 3}
    assert project.run(env={"PLACE": "here"}).records() == [row]

    # A value is data: it adds no structure, and is not searched again.
    tricky = "a: [b]\n# ${stem}"
    project.write("other.ndjson", [{"n": 2}])
    flags = ["--param", f"note={tricky}", "--param=count=4"]
    result = project.run(*flags, env={"PLACE": "", "STEM": "other"})
    assert result.records() == [{**row, "n": 2, "note": tricky, "home": "", "count": 4}]

    assert "Did you mean 'note'" in project.refused("--param", "nots=1", env={"PLACE": ""})
