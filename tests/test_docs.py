"""The manual is true: every block of it runs, and its links and commands exist.

docs/development.md says how each kind of block is run.
"""

import re
import subprocess
import textwrap

import pytest

from support import ROOT
from support.manual import BLOCK, COMMAND, PAGES, Reader, blocks

ALL = [block for page in PAGES for block in blocks(page)]


def way_to_run(block):
    """None for a block that no test would run."""
    if block.run_by:
        file, name = block.run_by.split("::")
        return "elsewhere" if f"def {name}(" in (ROOT / file).read_text() else None
    if block.language == "console":
        return "typed" if block.text.startswith("$ ") else None
    if block.language == "yaml" and block.file_name:
        commands = "".join(b.text for b in blocks(block.page) if b.language == "console")
        return "saved" if re.search(f"weir (run|deploy) {block.file_name}", commands) else None
    if block.language == "yaml":
        return "pipeline"
    if block.language == "sh":
        return "make" if re.fullmatch(r"(make .*\n)+", block.text) else None
    is_drawing = not re.search(r"^(\$|weir|curl|make|sudo) |^origins:", block.text, re.M)
    return "drawing" if block.language in ("", "text") and is_drawing else None


def those(way):
    return [block for block in ALL if way_to_run(block) == way]


def test_every_block_is_run():
    assert [str(block) for block in those(None)] == []
    for page in PAGES:
        fences = re.findall(r"^\s*(?:```|~~~)", (ROOT / page).read_text(), re.M)
        assert len(fences) == 2 * len(blocks(page)), f"{page} has an indented or unclosed block"


@pytest.mark.parametrize("page", sorted({block.page for block in those("typed")}))
def test_the_commands_do_what_the_page_says(request, page):
    reader = Reader(request)
    for block in blocks(page):
        if way_to_run(block) == "saved":
            reader.project.write(block.file_name, reader.localise(block.text))
        for command, expected in (
            COMMAND.findall(block.text) if way_to_run(block) == "typed" else []
        ):
            reader.type(command, expected)


def as_pipeline(block):
    """Completes a lone stage, or a pipeline that lacks an end."""
    text = block.text
    if role := re.search(r"\((origin|processor|destination)\)$", block.heading):
        item = text if text.startswith("- ") else "- " + textwrap.indent(text, "  ").lstrip()
        text = f"mode: streaming\n{role[1]}s:\n{item}"
    origins = "[{file: events.ndjson}]"
    if "from: [orders, stores]" in text:
        lookup = "{id: stores, file: {path: stores.csv, track_offsets: false}}"
        origins = f"[{{id: orders, file: orders/a.csv}}, {lookup}]"
    rest = {"origins": origins, "destinations": "[stdout]"}
    if text.startswith("tests:"):
        rest["processors"] = "[{filter: status < 500}]"
    return text + "".join(f"{key}: {rest[key]}\n" for key in rest if f"{key}:" not in text)


@pytest.mark.parametrize("block", those("pipeline"), ids=str)
def test_the_pipeline_runs(request, project, block):
    reader = Reader(request)
    text = reader.localise(as_pipeline(block))
    reader.add_files(text)
    project.pipeline(text)
    if re.search(r"^- (topic|index):", text, re.M):
        reader.add_embedded()
    if "start: latest" in text:
        project.run("--drain")
        reader.add_embedded()
    summary = project.run("--drain", stdin="n\n1\n").stderr
    assert re.search(r" [1-9]\d* out, 0 rejected", summary), summary
    if re.search("^tests:", text, re.M):
        project.weir("test", "pipeline.yaml")


@pytest.mark.parametrize("block", those("make"), ids=str)
def test_make_knows_the_targets(block):
    dry_run = re.sub("^make", "make --dry-run", block.text, flags=re.M)
    subprocess.run(["bash", "-ec", dry_run], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def test_commands_in_running_text_exist(project):
    usages = re.findall(
        r"^## (weir.*)\n\n```text\n((?:.*\n)*?)```",
        project.weir("help", "commands", "--markdown").stdout,
        re.M,
    )
    flags = {command: set(re.findall(r"--[\w-]+", usage)) for command, usage in usages}
    groups = {command for command, usage in usages if "\nCommands:" in usage}
    wrong = []
    for page in PAGES:
        for span in re.findall(r"`(weir [^`]+)`", BLOCK.sub("", (ROOT / page).read_text())):
            command, *words = span.split()
            while command in groups and words and words[0].isalpha() and words[0].islower():
                command += f" {words.pop(0)}"
            if command not in flags or {w for w in words if w.startswith("--")} - flags[command]:
                wrong.append(f"{page}: {span}")
    assert wrong == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", path.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        text = BLOCK.sub("", (ROOT / page).read_text())
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
            path = (ROOT / page).parent / target if target else ROOT / page
            if not path.exists() or (anchor and anchor not in anchors(path)):
                broken.append(f"{page}: {target}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"({page})" not in readme] == []
