"""Finding stacks and devices: `stack add`, `list` and `remove`, and `doctor`."""

import json
import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

from support import mocks
from support.paths import AGENT, PREFIX

REAL_TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))


@pytest.fixture
def home(home, toolkit):
    home.env["CUDA_HOME"] = str(toolkit)
    return home


@pytest.fixture(scope="module")
def toolkit(tmp_path_factory):
    return mocks.toolkit(tmp_path_factory.mktemp("cuda"))


def listed(home, name, backend="cuda", **options):
    rows = home.rows("stack list", **options)
    return next((row for row in rows if (row["name"], row["backend"]) == (name, backend)), None)


def problems(home, env):
    rows = home.rows("doctor", env=env, status=1)
    return {row["check"]: row["detail"] for row in rows if row["status"] == "problem"}


def test_cuda_home_is_the_system_stack(home):
    row = listed(home, "system")
    assert (row["cuda"], row["cublas"], row["cusolver"]) == ("12.4.1", "12.4.5.8", "11.6.1.9")


@pytest.mark.skipif(not list(REAL_TOOLKIT.glob("lib64/libcublas.so.*")), reason="no toolkit")
def test_a_real_toolkit_has_versions_of_four_parts(home):
    row = listed(home, "system", env={"CUDA_HOME": str(REAL_TOOLKIT)})
    assert row["problem"] is None
    assert [row[name].count(".") for name in ("cublas", "cusolver")] == [3, 3]


def test_a_real_openblas_is_added_and_removed(home, openblas):
    folder = openblas("0.3.23")
    assert "openblas 0.3.23" in home.gpufarm("stack add blas", folder.parent).stdout
    assert listed(home, "blas", "cpu")["openblas"] == "0.3.23"
    home.gpufarm("stack remove blas")
    assert listed(home, "blas", "cpu") is None
    assert (folder / "libopenblas.so.0").exists()


def test_a_wrapper_is_a_stack_but_no_release(home, lab, openblas):
    real = (openblas("0.3.23") / "libopenblas.so.0").resolve()
    (lab.path / "wrapper").mkdir()
    link = ["cc", "-shared", "-o", "wrapper/libopenblas.so.0", "-Wl,--no-as-needed", real]
    subprocess.run([*link, f"-Wl,-rpath,{real.parent}"], cwd=lab.path, check=True)
    home.env["GPUFARM_CONDA_CHANNEL"] = "off"
    home.gpufarm("stack add traced wrapper")
    home.gpufarm("run gemm n=8 k=8 --device cpu --stack traced")
    paths = {row["name"]: row["path"] for row in home.sql("SELECT name, path FROM libraries")}
    assert paths == {
        "openblas": f"{lab.path}/wrapper/libopenblas.so.0",
        "openblas-wrapped": str(real),
    }
    if listed(home, "system", "cpu")["openblas"] != "0.3.23":
        home.gpufarm("stack fetch openblas@0.3.23", status=3)


def test_wheels_get_their_fourth_part_from_their_metadata(home, lab):
    site = lab.path / "my [env]/lib/python3.11/site-packages"
    mocks.cublas(site / "nvidia/cublas/lib", "12.1.3", file_version="12")
    mocks.library(site / "nvidia/cusolver/lib", "cusolver", "11.4.2", file_version="11")
    for name in "cublas_cu12-12.1.3.1", "cusolver_cu12-11.4.2.57", "cublas_cu11-11.11.3.6":
        (site / f"nvidia_{name}.dist-info").mkdir()
    home.gpufarm("stack add torch", "my [env]")
    row = listed(home, "torch")
    assert (row["cublas"], row["cusolver"]) == ("12.1.3.1", "11.4.2.57")


def test_conda_links_lead_to_one_library(home, lab):
    real = mocks.cublas(lab.path / "env/targets/x86_64-linux/lib", "12.0.1.189").parent
    (lab.path / "env/lib").mkdir()
    for file in real.iterdir():
        (lab.path / "env/lib" / file.name).symlink_to(file)
    home.gpufarm("stack add env env")
    assert listed(home, "env")["path"] == str(real / "libcublas.so.12.0.1.189")


def test_a_replaced_library_is_seen_through_the_cache(home, lab):
    mocks.cublas(lab.path / "libs", "12.1.3", file_version="12")
    home.gpufarm("stack add mine libs")
    assert listed(home, "mine")["cublas"] == "12.1.3"
    mocks.cublas(lab.path / "libs", "12.4.5", file_version="12")
    assert listed(home, "mine")["cublas"] == "12.4.5"
    shutil.rmtree(lab.path / "libs")
    assert "no longer has cuBLAS" in listed(home, "mine")["problem"]


def test_wrong_additions_are_refused_and_change_nothing(home, lab, toolkit):
    mocks.cublas(lab.path / "linking/lib64/stubs", "12.4.5.8")
    lab.write("broken/libcublas.so.12", "not a library")
    home.gpufarm("stack add taken", toolkit)
    before = home.rows("stack list")
    for words, message in [
        (f"system {toolkit}", "meaning of its own"),
        (f"../x {toolkit}", "starts with a letter"),
        (f"a@1 {toolkit}", "starts with a letter"),
        ("x missing", "no such folder"),
        ("x broken/libcublas.so.12", "is a file"),
        ("x broken", "broken/libcublas.so.12"),
        ("x linking", "stubs aside"),
        ("x linking/lib64/stubs", "holds stubs"),
        ("taken broken", "stack remove taken"),
    ]:
        assert message in home.gpufarm(f"stack add {words}", status=2).stderr
    assert 'did you mean "taken"' in home.gpufarm("stack remove takne", status=2).stderr
    assert "installed on this host" in home.gpufarm("stack remove system", status=2).stderr
    assert home.rows("stack list") == before


def test_the_search_path_cannot_swap_a_library_in(home, lab, toolkit):
    other = mocks.library(lab.path / "other", "cublasLt", "12.0.1.189")
    env = {"LD_LIBRARY_PATH": str(other.parent)}
    assert listed(home, "system", env=env)["problem"] is None
    notes = [row for row in home.rows("doctor", env=env, status=None) if row["status"] == "note"]
    assert any(str(other.parent) in row["detail"] for row in notes)


def test_an_old_cublaslt_does_not_pick_up_the_hosts_nvrtc(home, lab):
    lt = mocks.library(lab.path / "libs", "cublasLt", "12.0.1.189", opens="libnvrtc.so")
    mocks.library(lab.path / "libs", "cublas", "12.0.1.189", needs=[lt])
    other = mocks.library(lab.path / "other", "nvrtc", "13.0.88")
    (other.parent / "libnvrtc.so").symlink_to(other)
    home.gpufarm("stack add old libs", env={"LD_LIBRARY_PATH": str(other.parent)})


def test_mixed_libraries_are_named(home, lab):
    cublas = mocks.cublas(lab.path / "libs", "12.4.5.8")
    for file in cublas.parent.glob("libcublasLt*"):
        file.unlink()
    other = mocks.library(lab.path / "other", "cublasLt", "12.0.1.189")
    env = {"LD_LIBRARY_PATH": str(other.parent)}
    message = home.gpufarm("stack add x libs", env=env, status=2).stderr
    assert f"{other} was loaded through LD_LIBRARY_PATH" in message
    shutil.copy(other, cublas.parent)
    assert "is cuBLAS 12.4.5.8, but" in home.gpufarm("stack add x libs", status=2).stderr
    mocks.cublas(lab.path / "libs", "11.11.3.6")
    assert "mixed libraries: both" in home.gpufarm("stack add x libs", status=2).stderr


@mocks.without_gpu
class TestDoctor:
    def devices(self, home, env):
        return [row["check"] for row in home.rows("doctor", env=env) if "device" in row["check"]]

    def test_a_toolkit_without_a_card_leaves_a_cpu_host(self, home, lab):
        assert self.devices(home, {}) == ["device cpu"]
        idle = mocks.driver(lab.path / "driver", mocks.NO_DEVICE, nvml=False)
        assert self.devices(home, idle) == ["device cpu"]

    def test_a_working_card(self, home, lab):
        assert self.devices(home, mocks.driver(lab.path / "driver")) == ["device T4", "device cpu"]

    def test_a_stub_is_named_with_its_setting(self, home, lab):
        env = mocks.driver(lab.path / "stubs", mocks.STUB)
        detail = problems(home, env)["device T4"]
        assert f"{lab.path}/stubs/libcuda.so.1 is the toolkit's stub" in detail
        assert "through LD_LIBRARY_PATH" in detail

    @pytest.mark.skipif(not (REAL_TOOLKIT / "lib64/stubs/libcuda.so").exists(), reason="no toolkit")
    def test_the_real_stub_never_falls_back_to_the_cpu(self, home, lab):
        (lab.path / "libcuda.so.1").symlink_to(REAL_TOOLKIT / "lib64/stubs/libcuda.so")
        env = {"LD_LIBRARY_PATH": str(lab.path)}
        assert "stub libcuda" in problems(home, env)["device GPU"]
        done = home.gpufarm("run gemm n=8 k=8", env=env, status=3)
        assert "stub libcuda" in done.stdout + done.stderr
        assert home.value("SELECT count(*) FROM results WHERE status <> 'error'") == 0

    @pytest.mark.parametrize(
        ("status", "message"),
        [(mocks.MISMATCH, "does not go with the kernel driver"), (mocks.CRASH, "signal")],
    )
    def test_a_broken_driver(self, home, lab, status, message):
        (detail,) = problems(home, mocks.driver(lab.path / "driver", status)).values()
        assert message in detail

    def test_hidden_cards(self, home, lab):
        env = mocks.driver(lab.path / "driver", mocks.NO_DEVICE) | {"CUDA_VISIBLE_DEVICES": ""}
        assert 'CUDA_VISIBLE_DEVICES="" hides' in problems(home, env)["device T4"]

    def test_a_driver_that_is_too_old(self, home, lab, toolkit):
        env = mocks.driver(lab.path / "driver", version="470.82.01", api=11040)
        detail = problems(home, env)["stack system (cuda)"]
        for part in str(toolkit), "470.82.01", "needs 525", "cuda@11.8":
            assert part in detail

    def test_a_stack_without_code_for_the_card(self, home, lab):
        env = mocks.driver(lab.path / "driver", card=mocks.P100, version="580.65.06", api=13000)
        env["CUDA_HOME"] = str(mocks.toolkit(lab.path / "13", "13.0.2", "13.1.0.3", "12.0.4.66"))
        detail = problems(home, env)["stack system (cuda)"]
        for part in env["CUDA_HOME"], "no code for the P100 (sm_60)", "cuda@12.9":
            assert part in detail


def test_a_probe_that_someone_kills_does_not_break_its_stack(lab, home):
    """An installation whose runner is killed at the first look at each stack."""
    runner = "libexec/gpufarm/gpufarm-runner"
    script = f"""#!/bin/sh
        mkdir "killed-$(echo "$2" | cksum)" 2>/dev/null && kill -9 $$
        exec '{PREFIX / runner}' "$@"
    """
    lab.write(f"tree/{runner}", script).chmod(0o755)
    (lab.path / "tree/lib").symlink_to(PREFIX / "lib")
    (lab.path / "tree/bin").mkdir()
    agent = shutil.copy(AGENT, lab.path / "tree/bin")
    rows = json.loads(home.run(agent, "stack list --format json").stdout)
    assert list(lab.path.glob("killed-*"))
    assert {row["problem"] for row in rows} == {None}


def test_an_environment_with_no_library_serves_only_python(home, lab):
    venv.create(lab.path / "env", symlinks=True)
    home.gpufarm("stack add bare env")
    details = {row["check"]: row["detail"] for row in home.rows("doctor")}
    assert details["stack bare (cpu)"].endswith("env/bin/python3; for Python tests only")
    for command in "run gemm n=4 --stack bare", "bisect gemm n=4 --stack system,bare --device cpu":
        assert "runs only Python tests" in home.gpufarm(command, status=2).stderr
    assert home.gpufarm("stack remove other", status=2).stderr.endswith("choose from bare\n")


def test_usage_names_the_program_that_was_typed(home):
    assert "usage: gpufarm stack add NAME DIR" in home.gpufarm("stack add", status=2).stderr


def test_programs_that_were_copied_alone_do_not_blame_the_driver(home, lab):
    shutil.copytree(PREFIX / "bin", lab.path / "copy/bin")
    (lab.path / "copy/lib").symlink_to(PREFIX / "lib")
    for command in "doctor", "run gemm n=4":
        printed = home.run(lab.path / "copy/bin/gpufarm", command, status=3).stderr
        assert "copy/libexec/gpufarm/gpufarm-runner is missing" in printed


def test_a_tilde_in_the_homes_name_is_the_users_folder(home, lab):
    rows = home.rows("doctor", env={"HOME": str(lab.path), "GPUFARM_HOME": "~/state"})
    assert rows[0]["detail"] == str(lab.path / "state")
