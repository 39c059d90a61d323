"""The tarball and the Debian package. `make test-dist` makes them, beside $GPUFARM_PREFIX."""

import os
import re
import subprocess

import pytest

from support.paths import PREFIX
from support.tools import tool

PROGRAMS = ["bin/gpufarm", "bin/gpufarm-agent", "libexec/gpufarm/gpufarm-runner"]
FROM_HOST = re.compile(r"lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so")
MAX_UNPACKED_BYTES = 48 << 20  # a vendor's library or debugging data would exceed it


def output(*argv, **options):
    return subprocess.run(argv, capture_output=True, text=True, check=True, **options).stdout


def newest(pattern):
    return max(PREFIX.parent.glob(pattern), key=os.path.getmtime)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked") / "with a blank"
    folder.mkdir()
    output("tar", "xf", newest("gpufarm-*.tar.gz"), "--strip-components=1", "-C", folder)
    return folder


def files_of(tree):
    return {path.relative_to(tree): path.read_bytes() for path in tree.rglob("*") if path.is_file()}


@pytest.mark.parametrize("program", PROGRAMS)
def test_only_the_c_and_cxx_runtimes_come_from_the_host(tree, program):
    found = re.findall(r"(\S+) => (.*?)(?: \(0x.*)?$", output("ldd", tree / program), re.MULTILINE)
    bundled = [(name, path) for name, path in found if not FROM_HOST.match(name)]
    assert bundled
    for name, path in bundled:
        assert name.startswith("libgpufarm-")
        assert os.path.samefile(path, tree / "lib/gpufarm" / name)


def test_it_is_small_and_has_cuda(tree):
    assert sum(map(len, files_of(tree).values())) < MAX_UNPACKED_BYTES
    assert b".target sm_60" in (tree / "libexec/gpufarm/gpufarm-runner").read_bytes()


def test_it_runs_a_suite_whatever_the_library_path_holds(tree, home):
    for name in ("libglib-2.0.so.0", "libzmq.so.5", "libsqlite3.so.0"):
        broken = home.lab.write(f"broken/{name}", "not a library")
    home.env["LD_LIBRARY_PATH"] = str(broken.parent)
    home.run(tree / "bin/gpufarm", "run smoke --device cpu")
    statuses = home.run(tree / "bin/gpufarm", "sql", "SELECT DISTINCT status FROM results").stdout
    assert "pass" in statuses


def test_licences_come_with_the_libraries(tree):
    licences = tree / "share/doc/gpufarm/licenses"
    assert {"glib2.0", "zeromq3", "libarchive"} <= set((licences / "SOURCES").read_text().split())
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in (licences / "LGPL-2.1").read_text()


def test_the_gpu_tests_load_from_it(tree, home):
    home.env["PYTHON"] = "/usr/bin/python3"
    listed = home.run(tree / "share/gpufarm/test-gpu", "--collect-only -q").stdout
    assert "tests/gpu/test_" in listed


def test_the_gpu_benchmarks_load_from_it(tree, home):
    home.env["PYTHON"] = "/usr/bin/python3"
    assert "quick" in home.run(tree / "share/gpufarm/bench-gpu", "--help").stdout


def test_the_debian_package_holds_the_same_tree(tree, tmp_path):
    deb = newest("gpufarm_*.deb")
    output(tool("dpkg-deb", "dist"), "--extract", deb, tmp_path)
    assert files_of(tmp_path / "usr") == files_of(tree)
    assert re.match(r"libc6 \(>= 2\.\d+\)", output("dpkg-deb", "--field", deb, "Depends"))
