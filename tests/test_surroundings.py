"""The same result in any locale, time zone and folder, and however a definition was saved."""

import shutil
import subprocess
import unicodedata

import pytest

from support.forms import YAML_FORMS
from support.guests import c_guest


def copy(project, path, processors=(), out="out.ndjson", **run):
    project.pipeline(
        origins=[{"file": {"path": path}}],
        processors=list(processors),
        destinations=[{"file": {"path": out}}],
    )
    project.run(**run)
    return project.records(out)


@pytest.mark.parametrize(
    "language, charset, zone",
    [
        ("tr_TR", "ISO-8859-9", "Pacific/Chatham"),  # Decimal commas, and a dotless i.
        ("th_TH", "TIS-620", "<-1130>11:30"),  # Another calendar.
        ("C", None, "Nowhere/Land"),
    ],
)
def test_the_locale_and_zone_of_the_machine_change_nothing(project, language, charset, zone):
    name = f"{language}.{charset}" if charset else language
    if charset and shutil.which("localedef"):  # Else only ICU, which has its own data, takes note.
        command = ["localedef", "-i", language, "-f", charset, project / name]
        subprocess.run(command, capture_output=True)
    project.write("in.csv", "TITLE,at,n\nılık İzmir,1 Mar 2026 14:00,1234.5\n")
    project.write("in.json", [{"title": "ılık İzmir", "at": "2026-03-01 14:00", "n": 1234.5}])
    fields = {
        "upper": "UPPER(title)",
        "like": "title ILIKE '%IR'",
        "at": "at::timestamp",
        "tokyo": "strftime(at, '%a %d %b %Y %H:%M', 'Asia/Tokyo')",
        "half": "n / 2",
        "text": "printf('%.2f', n)",
    }
    expected = {
        "upper": "ILIK İZMIR",
        "like": True,
        "at": "2026-03-01T14:00:00.000Z",
        "tokyo": "Sun 01 Mar 2026 23:00",
        "half": 617.25,
        "text": "1234.50",
    }
    env = {"LC_ALL": name, "LANG": name, "LOCPATH": str(project.path), "TZ": zone}
    assert copy(project, "in.*", [{"select": fields}], env=env) == [expected] * 2


NAMES = [
    "my data (1)",
    "東京 データ",
    "данные",
    "بيانات",
    "📦",
    "a'b\"c",
    "50% #1 &$x",
    "-n",
    "[2026]",
]


def test_any_script_and_mark_in_a_path(project):
    for number, name in enumerate(NAMES):
        folder = project.fresh()
        folder.write(f"{name}/{name}.csv", f"k,n\na,{number}\n")
        folder.pipeline(
            file=f"{name}/{name}.yaml",
            origins=[{"file": {"path": f"{name}.csv"}}],
            destinations=[
                {"file": {"path": f"{name}/{name}.json"}},
                {"sqlite": {"path": f"{name}.db", "table": name}},
            ],
        )
        for _ in range(2):
            folder.run(file=f"./{name}/{name}.yaml")
        assert folder.records(f"{name}/{name}/{name}.json") == [{"k": "a", "n": number}]
        assert folder.table(f"{name}/{name}.db", name) == [{"k": "a", "n": number}]


@pytest.mark.parametrize("typed, saved", [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_definition_and_its_data_may_differ_in_unicode_form(project, typed, saved):
    def write(name, text):
        project.write(unicodedata.normalize(saved, name), unicodedata.normalize(saved, text))

    write("données/été 1.csv", "région,n\nZürich,1\nBern,2\n")
    write("données/été 2.json", '{"région": "Zürich", "n": 3}\n{"région": "Bern", "n": 4}\n')
    path, test = (unicodedata.normalize(typed, t) for t in ("données/été *", "région = 'Zürich'"))
    assert copy(project, path, [{"filter": test}, {"select": ["n"]}]) == [{"n": 1}, {"n": 3}]
    whole = unicodedata.normalize(typed, f"{project.path}/données/été 1.csv")
    assert len(copy(project.fresh(), whole)) == 2


TRANSFORM = """\
name: größe
description: As rpk writes it.
input-topic: in
output-topics:
  - out
language: c
env:
  GRÜN {}: 1
"""


def test_a_transform_s_project_file_however_it_was_saved(project, server):
    project.weir("topic", "create", "in", "out")
    shutil.copy(c_guest("obey.c"), project / "größe.wasm")
    for form, save in YAML_FORMS.items():
        project.write("transform.yaml", save(TRANSFORM.format(form)))
        project.weir("transform", "deploy")
        (found,) = server.get("/v1/transform/").json()
        assert (found["name"], found["output_topics"]) == ("größe", ["out"])
        assert [entry["key"] for entry in found["environment"]] == [f"GRÜN {form}"]


@pytest.mark.parametrize(
    "line, message",
    [
        ("on_error: retry", "Did you mean 'on-error'"),
        ("Compression: zstd", "Did you mean 'compression'"),
        ("compression: [zstd]", "one value"),
        ("output-topics: out", "a list"),
        ("\tmemory: 1", "tabs"),
    ],
)
def test_a_mistake_in_a_transform_s_project_file_is_placed(project, line, message):
    project.write("transform.yaml", f"name: t\nlanguage: c\n{line}\n")
    found = project.weir("transform", "build", status=2).stderr
    assert "transform.yaml:3" in found and message in found
