"""The manual's blocks, and the files and peers that they speak of. See docs/development.md."""

import functools
import json
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass

import psycopg

from .environment import ROOT, WEIR, wait_for
from .guests import c_guest
from .kafka import Topic
from .project import Result
from .server import Server

PAGES = ["README.md", *sorted(str(p.relative_to(ROOT)) for p in (ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- Run by (\S+) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)
COMMAND = re.compile(r"^\$ ((?:.*\n(?=  )(?<=[\\{,|]\n))*.*)\n((?:(?!\$ ).*\n)*)", re.M)

ACCESS_LINE = '192.0.2.1 - - [01/Mar/2026:09:58:01 +0000] "GET /a HTTP/1.1" 503 512 "-" "curl"'
EVENT = {
    **{"path": "/api/a", "bytes": 512, "latency_ms": 20, "level": "error", "service": "cart"},
    **{"country": "NO", "geo": {"country": "NO", "city": "Oslo"}, "tags": ["a"], "city": "Oslo"},
    **{"store_id": 1, "total": 5, "password": "x", "Customer ID": 1, "line": ACCESS_LINE},
}
EVENTS = [
    {**EVENT, "host": host, "status": status, "id": n, "order_id": n, "event_id": n}
    | dict.fromkeys(["ts", "updated_at"], f"2026-03-0{n}T10:00:00Z")
    for n, host, status in [(1, "a", 200), (2, "b", 503)]
]
TABLES = [
    "create table orders (id integer primary key, store_id int, total int, updated_at timestamp)",
    "create table stores (id integer primary key, city text)",
    "create table event_views (id integer primary key)",
    "insert into orders values (1, 1, 5, '2026-03-01 10:00:00')",
    "insert into stores values (1, 'Oslo')",
    "insert into event_views values (1)",
]


@dataclass
class Block:
    page: str
    line: int
    heading: str
    run_by: str | None
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file_name(self):
        named = re.match(r"# (\S+\.yaml)\n", self.text)
        return named and named[1]


@functools.cache
def blocks(page):
    text = (ROOT / page).read_text()
    return [
        Block(
            page,
            text.count("\n", 0, found.start()) + 1,
            re.findall(r"^#+ (.*)", BLOCK.sub("", text[: found.start()]), re.M)[-1],
            *found.groups(),
        )
        for found in BLOCK.finditer(text)
    ]


def block_run_by(request):
    """The block that is left to the calling test."""
    [found] = [b for page in PAGES for b in blocks(page) if b.run_by == request.node.nodeid]
    return found


def shows(output, expected):
    pattern = re.escape(expected).replace("\\.\\.\\.\\\n", "(.*\n)?").replace("\\.\\.\\.", ".*")
    return not expected or re.fullmatch(pattern, output.rstrip("\n") + "\n", re.S)


class Reader:
    """Follows the manual in an empty folder, with real peers in place of the hosts that it names."""

    def __init__(self, request):
        self.fixture = request.getfixturevalue
        self.project, self.unique = self.fixture("project"), self.fixture("unique")
        self.project.env["PATH"] = f"{WEIR.parent}:{self.project.env['PATH']}"
        self.server = None
        self.has_search_cluster = False
        shutil.copy(ROOT / "examples/data/orders.csv", self.project.path)

    def add_files(self, text):
        for name in ("logs/a.ndjson", "logs/a.log", "events.ndjson"):
            self.project.write(name, EVENTS)
        self.project.write("orders/a.csv", "id,store_id,total\n1,1,5\n")
        self.project.write("stores.csv", "store_id,city\n1,Oslo\n")
        for statement in TABLES if "shop.db" in text else []:
            self.project.sql("shop.db", statement)
        for name in re.findall(r"[\w-]+\.wasm", text):
            shutil.copy(c_guest(ROOT / "sdk/template.c"), self.project / name)

    def add_embedded(self):
        server = Server(self.project, data_dir=".weir").start()
        server.weir("topic", "create", "clicks", "totals", status=None)
        server.post("/_weir/topics/clicks/records", EVENTS)
        server.post("/orders/_doc", {"status": "paid"})
        server.stop()

    @functools.cached_property
    def database(self):
        url = self.fixture("postgres")
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"create database {self.unique}")
        url = f"{url.rpartition('/')[0]}/{self.unique}"
        with psycopg.connect(url) as connection:
            connection.execute(";".join(TABLES))
        return url

    def with_kafka(self, text):
        brokers = self.fixture("kafka")
        for name in set(re.findall(r"topic: ([\w-]+)", text)):
            Topic(brokers, f"{self.unique}-{name}").send(map(json.dumps, EVENTS))
        text = re.sub(r"(topic: |--cluster )", rf"\g<1>{self.unique}-", text)
        text = text.replace("security.protocol: ssl", "security.protocol: plaintext")
        return re.sub(r"\w+:9092(,\w+:9092)*", brokers, text)

    def with_search_cluster(self, text):
        cluster = self.fixture("search_cluster")
        if not self.has_search_cluster:
            cluster.add(f"{self.unique}-logs-1", EVENTS)
        self.has_search_cluster = True
        text = re.sub(r'(index"?: "?|:9200/)(?=\w)', rf"\g<1>{self.unique}-", text)
        return re.sub(r"(https?://)?[\w.]+:9200", cluster.url, text)

    def localise(self, text):
        text = re.sub(r"postgresql://[\w@./]+", lambda _: self.database, text)
        if ":9092" in text:
            text = self.with_kafka(text)
        if ":9200" in text or self.has_search_cluster:
            text = self.with_search_cluster(text)
        if self.server:
            text = re.sub(r"(127\.0\.0\.1|localhost):9644", self.server.address, text)
        assert ":9644" not in text, "the page has started no server"
        return text

    def shell(self, command):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", command],
            cwd=self.project.path,
            env=self.project.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return Result(done.returncode, b"", done.stdout).expect(None)

    def type(self, command, expected):
        command = self.localise(command)
        if serving := re.match(r"weir serve(.*)&", command):
            self.server = Server(self.project, *shlex.split(serving[1]), data_dir=".weir").start()
            return
        result = self.shell(command)
        if self.server and not shows(result.stderr, expected):
            # It looks at what the server does in its own time.
            what = f"$ {command}\n{result.stderr}"
            result = wait_for(
                lambda: shows((r := self.shell(command)).stderr, expected) and r, what
            )
        output = result.expect(0).stderr
        assert shows(output, expected), f"$ {command}\n{output}"
        assert '{"error"' not in output, f"$ {command}\n{output}"  # To curl, that is success.
