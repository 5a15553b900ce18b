"""Ray is started only where loopback is the whole network, so that a fault of ours cannot call out."""

import ipaddress
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import fedcarbon

SETTINGS = {
    "data": {"sites": 3, "days": 150},
    "model": {"hidden": 4, "tree_exchanges": 3},
    "strategy": "scaffold",  # whose sites have a memory that must outlive their worker
    "rounds": 3,
    "horizon": 3,
    "workers": 2,
}
OFFLINE = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
PATH = f"{os.environ['PATH']}:/usr/sbin"


def possible():
    if not all(shutil.which(tool, path=PATH) for tool in ("unshare", "ip", "ss", "strace")):
        return False
    return subprocess.run([*OFFLINE, "true"], env={"PATH": PATH}).returncode == 0


pytestmark = pytest.mark.skipif(not possible(), reason="needs network namespaces, iproute2 and strace")


def offline(case, folder, variables, wrapper=()):
    home = folder / "home"
    home.mkdir(exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    script = [sys.executable, Path(__file__).with_name("on_ray.py"), case, json.dumps(SETTINGS), folder]
    variables = os.environ | {"PATH": PATH, "HOME": str(home), "RAY_USAGE_STATS_ENABLED": "0"} | variables
    # Ray leaves its cluster's address here, for every later `ray.init()` to wait on. A socket's path must be short.
    with TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as own:
        subprocess.run([*OFFLINE, *wrapper, *script], env=variables | {"RAY_TMPDIR": own}, check=True, timeout=300)
    return json.loads((folder / "found.json").read_text())


def results(folder):
    files = [*folder.glob("*.csv"), *folder.glob("model/sites/*"), *folder.glob("sites/*/history*")]
    return {path.relative_to(folder): path.read_bytes() for path in files if path.name != "history.csv"}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    found = results(fedcarbon.run(**SETTINGS | {"workers": 1}, output=tmp_path_factory.mktemp("local")).folder)
    assert len(found) == 12
    return found


def loopback(text):
    address = ipaddress.ip_address(text.strip("[]"))
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_our_own_ray_gives_the_local_bytes_and_keeps_to_loopback(tmp_path, local):
    trace = tmp_path / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,openat", "-e", "signal=none", "-o", trace]
    found = offline("own", tmp_path, {}, strace)
    assert results(tmp_path / "own") == local
    assert found["listening"] and all(map(loopback, found["listening"]))
    assert not found["changed"]
    calls = trace.read_text()
    called = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls))
    assert called and all(map(loopback, called)), called
    # The file that keeps Ray from the metadata addresses was ours, and not the one that makes this test safe.
    opened = re.findall(r'"([^"]*)/ray_bootstrap_config.yaml", O_RDONLY', calls)
    assert opened and str(tmp_path / "home") not in opened


def test_a_cluster_without_our_disk_gives_the_local_bytes_though_a_worker_and_a_node_die(tmp_path, local):
    # `ray start` sends one report even with its statistics off.
    variables = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1", "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1"}
    found = offline("cluster", tmp_path, variables | {"PYTHONUNBUFFERED": "1"})
    assert found["nodes"] == ["head", "other"] and not found["untried"] and found["alive"]
    assert results(tmp_path / "runs" / "cluster") == local
    assert found["objects agree"]
