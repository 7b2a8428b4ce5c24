"""What the tests run against: the program, the tools, the public data."""

import os
import resource
import shutil
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
WEIR = Path(os.environ.get("WEIR", ROOT / "build/weir")).resolve()
_program = WEIR.read_bytes() if WEIR.exists() else b""
SANITIZED = b"__asan_init" in _program or b"__tsan_init" in _program
del _program

DEADLINE_SECONDS = 120


def repeats(count):
    """How many rounds of a random test to run: fewer where a sanitizer slows each one."""
    return max(1, count // 4) if SANITIZED else count


def cap(pid=0, memory_mib=256):
    """Limits a process's memory and processor time. With no arguments, it suits `preexec_fn`."""
    resource.prlimit(pid, resource.RLIMIT_CPU, (100, 100))
    if not SANITIZED:  # A sanitizer reserves terabytes.
        resource.prlimit(pid, resource.RLIMIT_DATA, (memory_mib << 20, memory_mib << 20))


def wait_for(condition, what=None, timeout=DEADLINE_SECONDS):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"still waiting after {timeout} s for {what or 'the condition'}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


def missing(reason):
    """Skips the test; in CI, where everything is installed, fails it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_tool(name):
    """The path of a program that the test needs."""
    path = os.pathsep.join([os.environ["PATH"], os.path.dirname(sys.executable)])
    return shutil.which(name, path=path) or missing(f"{name} is not installed")


def shared_data(name=""):
    """A path in the public data sets, which are kept outside the repository."""
    folder = Path(os.environ.get("WEIR_TEST_DATA", ROOT.parent / "shared/data"))
    if not (folder / name).exists():
        pytest.skip(f"the public data set {folder / name} is absent")
    return (folder / name).resolve()
