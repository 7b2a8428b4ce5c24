"""Prints the notices of the Rust crates that are compiled into Wasmtime's library. Needs cargo.

After changing the version in scripts/fetch-wasmtime:

    python3 scripts/wasmtime_notices.py VERSION > packaging/wasmtime-crates.txt
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice", re.I)
NOT_NEEDED = re.compile(r"Apache License|GNU GENERAL PUBLIC|Creative Commons")
HEAD = """\
Wasmtime {version} is built from the Rust standard library (MIT OR Apache-2.0) and these crates.
Where a crate offers Apache-2.0, that is the licence used; its text is in wasmtime.txt. The
notices of the others, and of what a crate bundles, follow the list.
"""


def cargo(*arguments: str, cwd: Path) -> str:
    return subprocess.check_output(["cargo", "-q", *arguments], cwd=cwd, text=True)


def source_of(crate: str) -> Path:
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    return next(home.glob(f"registry/src/*/{crate}"))


def licences(version: str) -> dict[str, str]:
    """By NAME-VERSION, for all that the C API's own lock file selects on Linux."""
    with tempfile.TemporaryDirectory() as name:
        cargo("info", f"wasmtime-c-api-impl@{version}", cwd=Path(name))
        folder = Path(name, "crate")
        shutil.copytree(source_of(f"wasmtime-c-api-impl-{version}"), folder)
        flags = "--locked --all-features -e normal,no-proc-macro --prefix none --no-dedupe"
        tree = cargo("tree", *flags.split(), "-f", "{p}|{l}", cwd=folder)
    return {f"{n}-{v}": terms for n, v, terms in re.findall(r"(\S+) v(\S+).*\|(.*)", tree)}


def notices(crate: str, terms: str) -> list[str]:
    source = source_of(crate)
    under_apache = "Apache-2.0" in terms and " AND " not in terms
    texts = [
        path.read_text().strip()
        for path in sorted(source.rglob("*"))
        if path.is_file()
        and LICENCE_FILE.search(str(path.relative_to(source)))
        and not (under_apache and path.parent == source and "NOTICE" not in path.name)
    ]
    return [text for text in dict.fromkeys(texts) if not NOT_NEEDED.search(text)]


def main(version: str) -> None:
    print(HEAD.format(version=version))
    holders: dict[str, list[str]] = {}
    for crate, terms in sorted(licences(version).items()):
        print(f"{crate}: {terms}")
        for text in notices(crate, terms):
            holders.setdefault(text, []).append(crate)
    for text, crates in holders.items():
        print(f"\n==== {', '.join(crates)}\n\n{text}")


if __name__ == "__main__":
    main(sys.argv[1])
