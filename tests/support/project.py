"""A folder of files and pipelines, and the weir processes that run in it."""

import contextlib
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

from .environment import DEADLINE_SECONDS, WEIR, wait_for

PIPELINE = "pipeline.yaml"
CRASHES = {-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGILL, -signal.SIGFPE}
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|:\d+:\d+: runtime error: ")
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "exitcode=97:allocator_may_return_null=1",
    "UBSAN_OPTIONS": "exitcode=97:print_stacktrace=1",
    "LSAN_OPTIONS": f"suppressions={Path(__file__).with_name('leaks.supp')}:print_suppressions=0",
    "TSAN_OPTIONS": f"suppressions={Path(__file__).with_name('races.supp')}:halt_on_error=1",
}
# Settings of the person who runs the tests must not reach the program.
INHERITED_BY_NOBODY = re.compile(
    r"WEIR_(?!(DEPS|SIMD)$).*|NO_COLOR|(https?|all)_proxy", re.IGNORECASE
)


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def to_bytes(content):
    if isinstance(content, bytes):
        return content
    if isinstance(content, str):
        return content.encode()
    if isinstance(content, dict):
        return json.dumps(content, indent=2, ensure_ascii=False, default=os.fspath).encode()
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in content).encode()


def _check_health(returncode, stderr):
    assert not SANITIZER_REPORT.search(stderr), f"sanitizer report:\n{stderr}"
    assert returncode not in CRASHES, f"crashed with signal {-returncode}:\n{stderr}"


@dataclass
class Result:
    returncode: int
    output: bytes
    stderr: str

    @property
    def stdout(self):
        return self.output.decode(errors="replace")

    def json(self):
        return json.loads(self.stdout)

    def records(self):
        return json_lines(self.stdout)

    def expect(self, status):
        """`status` is an exit status, several, or None for any. A signal is negative."""
        _check_health(self.returncode, self.stderr)
        allowed = [status] if isinstance(status, int) else status
        assert allowed is None or self.returncode in allowed, (
            f"exit status {self.returncode}, expected {status}:\n{self.stderr}"
        )
        return self


class Process:
    """weir in the background. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, command, logs, **options):
        self._stdout, self._stderr = logs.with_suffix(".out"), logs.with_suffix(".err")
        with self._stdout.open("wb") as out, self._stderr.open("wb") as err:
            self.popen = subprocess.Popen(command, stdout=out, stderr=err, **options)
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    @property
    def running(self):
        return self.popen.poll() is None

    def wait_for(self, condition, what=None):
        """As support.wait_for, but fails at once if the process ends first."""

        def check():
            was_running = self.running
            value = condition()
            assert value or was_running, f"ended with {self.popen.returncode}:\n{self.stderr}"
            return value

        return wait_for(check, what)

    def wait_for_log(self, pattern):
        return self.wait_for(lambda: re.search(pattern, self.stderr), pattern)

    def wait(self, status=0):
        self.popen.wait(DEADLINE_SECONDS)
        return Result(self.popen.returncode, self._stdout.read_bytes(), self.stderr).expect(status)

    def stop(self, status=0, how=signal.SIGTERM):
        self.popen.send_signal(how)
        return self.wait(status)

    def kill(self):
        return self.stop(None, signal.SIGKILL)


class Project:
    """A context manager: on leaving, it kills what it started and checks that nothing crashed."""

    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.env = {k: v for k, v in os.environ.items() if not INHERITED_BY_NOBODY.fullmatch(k)}
        self.env.update(SANITIZER_OPTIONS)
        self._processes = []
        self._children = []
        self._logs = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.ExitStack() as stack:
            if self._logs:
                stack.callback(shutil.rmtree, self._logs)
            for child in self._children:
                stack.push(child)
            for process in self._processes:
                stack.callback(process.kill)

    def __truediv__(self, name):
        return self.path / name

    def fresh(self):
        """Another empty project inside this one, for one round of a loop or a property test."""
        self._children.append(Project(tempfile.mkdtemp(prefix="round-", dir=self.path)))
        self._children[-1].env = dict(self.env)
        return self._children[-1]

    def write(self, name, content, mode="wb"):
        """`content` is bytes, text, a dict (written as JSON) or records (as JSON lines)."""
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(to_bytes(content))
        return path

    def append(self, name, content):
        return self.write(name, content, "ab")

    def pipeline(self, definition=None, file=PIPELINE, **keys):
        """Writes a pipeline from YAML text, a dict or keywords, and returns the file's name."""
        if isinstance(definition, str):
            self.write(file, textwrap.dedent(definition).lstrip("\n"))
        else:
            self.write(file, {**(definition or {}), **keys})
        return file

    def read(self, name):
        return (self / name).read_bytes().decode()

    def records(self, name):
        """The whole JSON lines of a file; none if it does not exist yet."""
        data = (self / name).read_bytes() if (self / name).exists() else b""
        return json_lines(data[: data.rfind(b"\n") + 1].decode())

    def sql(self, database, statement, parameters=()):
        """Runs one statement on a SQLite file, commits, and returns the rows as tuples."""
        with contextlib.closing(sqlite3.connect(self / database, DEADLINE_SECONDS)) as db, db:
            return db.execute(statement, parameters).fetchall()

    def table(self, database, table, order="1"):
        """A SQLite table's rows as dicts; none if it does not exist yet."""
        if not (self / database).exists():
            return []
        names = [n for (n,) in self.sql(database, "select name from pragma_table_info(?)", [table])]
        if not names:
            return []
        columns = ", ".join('"' + name.replace('"', '""') + '"' for name in names)
        source = table.replace('"', '""')
        rows = self.sql(database, f'select {columns} from "{source}" order by {order}')
        return [dict(zip(names, row)) for row in rows]

    def _launch(self, arguments, env, prefix, options):
        command = [str(word) for word in (*prefix, WEIR, *arguments)]
        return command, {"cwd": self.path, "env": {**self.env, **(env or {})}, **options}

    def weir(self, *arguments, status=0, stdin=b"", env=None, prefix=(), **options):
        """Runs weir to its end. `prefix` is a command to run it under; `options` go to Popen."""
        command, options = self._launch(arguments, env, prefix, options)
        options.setdefault("timeout", 2 * DEADLINE_SECONDS)
        done = subprocess.run(command, input=to_bytes(stdin), capture_output=True, **options)
        stderr = done.stderr.decode(errors="replace")
        return Result(done.returncode, done.stdout, stderr).expect(status)

    def spawn(self, *arguments, env=None, prefix=(), **options):
        """Starts weir in the background."""
        self._logs = self._logs or Path(tempfile.mkdtemp(prefix="weir-logs-"))
        command, options = self._launch(arguments, env, prefix, options)
        options.setdefault("stdin", subprocess.DEVNULL)
        self._processes.append(Process(command, self._logs / str(len(self._processes)), **options))
        return self._processes[-1]

    def run(self, *flags, file=PIPELINE, **options):
        return self.weir("run", file, *flags, **options)

    def start(self, *flags, file=PIPELINE, **options):
        return self.spawn("run", file, *flags, **options)

    def refused(self, *flags, file=PIPELINE, **options):
        """The message with which `weir run` refuses a wrong definition."""
        return self.run(*flags, file=file, status=2, **options).stderr

    def status(self, target=PIPELINE):
        return self.weir("status", target, "--json").json()

    def rejects(self, target=PIPELINE):
        return self.weir("rejects", target).records()
