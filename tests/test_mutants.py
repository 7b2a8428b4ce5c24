"""The fault schedules fail on a copy of the program that lacks a sync, or the check of a tag."""

import os
import re
import shutil
import subprocess

import pytest

from support.disk import build_layer
from support.environment import ROOT, require_tool
from support.schedule import Schedules

SEEDS = 1000
SKIP = "#define skipped(...) 1\n"


def without(call):
    return rf"(?<!bool )\b{call}\(", "skipped("


# A name, to the files to change, a pattern, and what takes its place.
MUTANTS = {
    "the tag is ignored after a crash": (
        "engine/*.c",
        r"is_this_checkpoint\(run, instance->tag\)|tag_equal\(instance->tag, sealed\)",
        "false",
    ),
    "the seal is not durable": (
        "engine/checkpoint.c",
        r"run_commit\(run, true",
        "run_commit(run, 0",
    ),
    "spools are not synced": ("store/spool.c", *without("io_sync")),
    "spools' names are not synced": ("store/spool.c", *without("io_sync_parent")),
    "output files are not synced": ("connector/file/publish.c", *without("io_sync")),
    "tag files are not synced": ("connector/file/tag_file.c", *without("io_sync")),
    "output files' names are not synced": ("connector/file/*.c", *without("io_sync_parent")),
    "new folders are not synced": ("base/io.c", *without("io_sync_parent")),
    "new databases are not synced": ("store/database.c", r"io_sync\((?=fd, aside)", "skipped("),
    "a crash's log is not synced": ("**/*.c", *without("database_settle")),
    "own databases do not sync": ("store/*.c", "synchronous = FULL", "synchronous = OFF"),
    "SQLite tables do not sync": (
        "connector/sqlite/*.c",
        "synchronous = EXTRA",
        "synchronous = OFF",
    ),
}


def first_failure(schedules):
    for seed in range(SEEDS):
        try:
            schedules.run(seed)
        except (AssertionError, ValueError, FileNotFoundError) as failure:
            return f"seed {seed}: {failure!r:.200}"
    return None


@pytest.mark.soak
def test_the_schedules_catch_each_mutant(tmp_path, monkeypatch):
    copy, build = tmp_path / "copy", tmp_path / "build"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build"))
    monkeypatch.setenv("WEIR_DEPS", os.environ.get("WEIR_DEPS", str(ROOT / ".deps")))
    monkeypatch.setattr("support.project.WEIR", build / "weir")
    layer = build_layer(tmp_path)

    def cmake(*arguments):
        subprocess.run([require_tool("cmake"), *arguments], check=True, stdout=subprocess.DEVNULL)

    def rebuilt():
        cmake("--build", build, "--target", "weir", "--parallel", "2")
        return Schedules(layer)

    cmake("-S", copy, "-B", build, "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_C_FLAGS=-w")
    unchanged = rebuilt()
    for seed in range(20):
        unchanged.run(seed)

    caught = {}
    for name, (files, pattern, replacement) in MUTANTS.items():
        texts = {path: path.read_text() for path in (copy / "src").glob(files)}
        texts = {path: text for path, text in texts.items() if re.search(pattern, text)}
        assert texts, f"nothing to change for: {name}"
        for path, text in texts.items():
            path.write_text(SKIP + re.sub(pattern, replacement, text))
        caught[name] = first_failure(rebuilt())
        for path, text in texts.items():
            path.write_text(text)
        print(f"mutant: {name}: {caught[name]}")
    assert [name for name, failure in caught.items() if not failure] == []
