"""A model of a disk that keeps only what it must, fed by the log of disk_layer.c.

A sync of a file makes its writes durable, and a sync of a folder its names. Of the rest, a power
cut keeps any sectors of any writes, and the changes to each folder up to some point. The writes of
a failed sync stay readable, and never reach the disk.
"""

import io
import os
import shutil
import subprocess
from pathlib import Path

SECTOR = 512


def build_layer(folder):
    library = folder / "disk_layer.so"
    source = Path(__file__).with_name("disk_layer.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-O1", "-o", library, source], check=True)
    return library


class File:
    def __init__(self, name):
        self.name, self.durable, self.pending = name, bytearray(), []

    def apply(self, offset, data):
        """No data is a truncation."""
        self.durable += bytes(max(0, offset - len(self.durable)))
        if data is None:
            del self.durable[offset:]
        else:
            self.durable[offset : offset + len(data)] = data

    def lose_power(self, random):
        for offset, data in self.pending:
            fate = random.choice(["kept", "lost", "torn"])
            if fate == "kept":
                self.apply(offset, data)
            elif fate == "torn" and data:
                for at in range(-(offset % SECTOR), len(data), SECTOR):
                    if random.random() < 0.5:
                        self.apply(offset + max(at, 0), data[max(at, 0) : at + SECTOR])


class Folder:
    def __init__(self, name):
        self.name, self.durable, self.pending = name, {}, []

    def apply(self, *changes):
        self.durable.update(changes)

    def lose_power(self, random):
        for changes in self.pending[: random.randint(0, len(self.pending))]:
            self.apply(*changes)


class Disk:
    """`ignores_sync(name)` stands for a program that lacks the syncs of those files or folders."""

    def __init__(self, root, layer, ignores_sync=lambda name: False):
        self.root, self.layer, self.ignores_sync = root.resolve(), layer, ignores_sync
        self.log = self.root.with_name("disk-log")
        self.top = Folder(self.root.name)
        self.lose_power(None)

    def run(self, project, *flags, fault="", at=0, env=None, **options):
        """Runs weir on this disk. Counts its `changes`, and lists its `syncs` by place and name."""
        env = {
            **(env or {}),
            "LD_PRELOAD": str(self.layer),
            "ASAN_OPTIONS": project.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
            "DISK_ROOT": str(self.root),
            "DISK_LOG": str(self.log),
            "DISK_FAULT": fault,
            "DISK_AT": str(at),
        }
        result = project.run(*flags, env=env, **options)
        log, self.syncs = io.BytesIO(self.log.read_bytes()), []
        self.changes = 0
        while line := log.readline():
            kind, inode, number, size, path = line.decode()[:-1].split("\t")
            self._note(kind, int(inode), int(number), path, log.read(int(size)))
            self.changes += 1
            if kind == "sync":
                self.syncs.append((int(number), self.inodes[int(inode)].name))
        return result

    def _note(self, kind, inode, number, path, data):
        folder, name = os.path.split(path)
        if name.startswith("health."):  # Advisory, and written through stdio, out of sight.
            return
        if kind in ("create", "mkdir"):
            self.inodes[inode] = (File if kind == "create" else Folder)(name)
        node = self.inodes.get(inode)
        if kind == "mkdir":
            self.folders[path] = node
        if kind in ("create", "mkdir", "link", "unlink"):
            self.folders[folder].pending.append([(name, None if kind == "unlink" else node)])
        elif kind == "rename":
            old_folder, old_name = os.path.split(data.decode())
            assert old_folder == folder
            self.folders[folder].pending.append([(old_name, None), (name, node)])
            node.name = name
        elif kind in ("write", "truncate"):
            node.pending.append((number, data if kind == "write" else None))
        elif kind == "sync" and not self.ignores_sync(node.name):
            for change in node.pending:
                node.apply(*change)
            node.pending = []
        elif kind == "failed_sync" and isinstance(node, File):
            node.pending = [change for change in node.pending if change[1] is None]

    def lose_power(self, random):
        shutil.rmtree(self.root, ignore_errors=True)
        self.inodes, self.folders = {}, {}
        self._restore(self.top, str(self.root), random, {})

    def _restore(self, node, path, random, paths):
        if node in paths:
            os.link(paths[node], path)
            return
        paths[node] = path
        if node.pending:
            node.lose_power(random)
        node.pending = []
        if isinstance(node, File):
            Path(path).write_bytes(node.durable)
        else:
            os.mkdir(path)
            self.folders[path] = node
            for name, child in node.durable.items():
                if child:
                    self._restore(child, f"{path}/{name}", random, paths)
        self.inodes[os.stat(path).st_ino] = node
