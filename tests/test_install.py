"""An installed Weir stands alone: from `make install`, the tarball and the .deb, as a plain user."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import ROOT, SANITIZED, WEIR, require_tool
from support.guests import c_guest
from support.manual import block_run_by

pytestmark = pytest.mark.skipif(SANITIZED, reason="only the plain build is packaged")

PIPELINE = """\
origins: [{file: {path: in.ndjson}}]
processors:
  - wasm: {module: redact/redact.wasm}
  - set: {city: upper(city)}
destinations: [stdout]
"""

# In namespaces of its own, where every change to the system goes into memory. No systemd runs
# there, so the unit is enabled and verified, and its command is then started by hand.
AS_A_SERVICE = """
mount -t tmpfs none layers
for top in etc usr var; do
    mkdir layers/$top layers/$top.work
    mount -t overlay none /$top -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work
done
mount -t tmpfs none /run
ip link set lo up
sudo() { "$@"; }
systemctl() { command systemctl "${@/--now/--no-reload}"; }

. ./manual.sh
systemctl is-enabled weir
unit=/lib/systemd/system/weir.service
systemd-analyze verify $unit
cp redact.wasm /etc/weir/pipelines
install -d -o weir /var/lib/weir
echo '{"by":"ana@example.com"}' >/var/lib/weir/in.ndjson
setpriv --reuid=weir --regid=weir --clear-groups env -i $(sed -n 's/^ExecStart=//p' $unit) &
until /usr/bin/weir list 2>&1 | grep -q finished; do kill -0 $!; sleep 0.1; done
kill $!
wait $!

dpkg --purge weir
test ! -e /usr/bin/weir -a ! -L /etc/systemd/system/multi-user.target.wants/weir.service
cat /var/lib/weir/out.ndjson
"""


def call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def folder():
    """Unlike pytest's own, another user can enter it."""
    with tempfile.TemporaryDirectory(prefix="weir-install-") as name:
        os.chmod(name, 0o777)
        yield Path(name)


def check_installation(prefix, folder):
    (folder / "pipeline.yaml").write_text(PIPELINE)
    (folder / "in.ndjson").write_text(
        '{"city":"Zürich","by":"ana@example.com"}\n', encoding="utf-8"
    )
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    weir = prefix / "bin/weir"
    if not (folder / "redact").exists():
        call(weir, "transform", "init", "redact", cwd=folder)
        call(weir, "transform", "build", cwd=folder / "redact")
        call("chmod", "-R", "a+rX", folder)
    output = call(weir, "run", "pipeline.yaml", cwd=folder, env={}, **user)
    assert output == '{"city":"ZÜRICH","by":"***@example.com"}\n'
    for name in ("wasmtime", "wasmtime-crates", "xxhash"):
        assert "Copyright" in (prefix / f"share/doc/weir/notices/{name}.txt").read_text("utf-8")
    assert (prefix / "share/bash-completion/completions/weir").stat().st_size
    assert list(prefix.glob("share/man/man1/weir.1*"))


def test_the_tarball_and_the_deb(folder):
    require_tool("dpkg-deb")
    env = {**os.environ, "WEIR": WEIR}
    tarball, deb = call(ROOT / "scripts/package", folder / "packages", env=env).split()

    call("tar", "-xzf", tarball, "-C", folder)
    moved = next(folder.glob("weir-*")).rename(folder / "another place")
    check_installation(moved, folder)

    shutil.rmtree(folder / ".weir")
    call("dpkg-deb", "-x", deb, folder / "root")
    check_installation(folder / "root/usr", folder)
    assert (folder / "root/lib/systemd/system/weir.service").exists()
    depends = call("dpkg-deb", "-f", deb, "Depends")
    assert all(name in depends for name in ("libsqlite3-0", "libpq5", "libicu", "libmicrohttpd"))


def test_the_notices_are_of_the_wasmtime_that_is_fetched():
    version = re.search(r"^VERSION=(.*)", (ROOT / "scripts/fetch-wasmtime").read_text(), re.M)[1]
    notices = (ROOT / "packaging/wasmtime-crates.txt").read_text("utf-8")
    assert notices.startswith(f"Wasmtime {version} ")


@pytest.mark.soak
def test_the_deb_as_a_service(request, folder):
    apart = [require_tool("unshare"), "--mount", "--net", "--pid", "--kill-child", "--mount-proc"]
    if os.geteuid() != 0 or subprocess.run([*apart, "true"]).returncode:
        pytest.skip("installing in private namespaces needs root")
    for tool in ("apt", "systemd-analyze", "ip"):
        require_tool(tool)
    call(ROOT / "scripts/package", folder, env={**os.environ, "WEIR": WEIR})
    shutil.copy(c_guest(ROOT / "sdk/template.c"), folder / "redact.wasm")
    (folder / "layers").mkdir()
    (folder / "manual.sh").write_text(block_run_by(request).text)
    (folder / "my-pipeline.yaml").write_text(
        "origins: [{file: /var/lib/weir/in.ndjson}]\n"
        "processors: [{wasm: {module: redact.wasm}}]\n"
        "destinations: [{file: /var/lib/weir/out.ndjson}]\n"
    )
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    output = call(*apart, "bash", "-ec", AS_A_SERVICE, cwd=folder, env=env, timeout=600)
    assert output.endswith('{"by":"***@example.com"}\n')


@pytest.mark.soak
def test_make_install_from_a_clone_that_is_then_deleted(folder):
    call("git", "clone", "-q", f"file://{ROOT}", folder / "clone")
    env = {name: value for name, value in os.environ.items() if not name.startswith("WEIR")}
    call("make", "-C", folder / "clone", "install", f"PREFIX={folder}/prefix", env=env)
    shutil.rmtree(folder / "clone")
    check_installation(folder / "prefix", folder)
