"""What an agent lets submitted code do. Every file and socket that is tried is the test's own."""

import contextlib
import errno
import json
import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from support.building import EXAMPLES, plugin, program
from support.paths import AGENT, ROOT
from support.processes import children_of, is_running
from support.tools import unavailable
from support.waiting import wait_for

SUBMIT = "submit --wait --device cpu"
WITHOUT_LANDLOCK = """
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_landlock_create_ruleset, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter});
    return execv(argv[1], argv + 1);
}
"""


def start_agent(farm, config, env=None, launcher=()):
    home = farm.enrol("agent", "lab-1")
    (home.path / "agent.conf").write_text(config)
    home.daemon = home.start(*launcher, AGENT, env=env)
    home.daemon.wait_for_log("serving the farm")
    wait_for(lambda: "offline" not in farm.gpufarm("agents").stdout, "the agent")
    return home


def refusal(farm):
    return farm.gpufarm("submit --device cpu --dry-run -- true").stderr


@pytest.fixture
def agent(lab, farm):
    """An agent that runs code. The folder that it lets code read holds its own home."""
    config = f"[code]\nrun = true\nreadable = {lab.path}, {sys.base_prefix}\n"
    home = start_agent(farm, config, env={"SECRET_TOKEN": "hunter2"})
    if "cannot confine" in refusal(farm):
        unavailable(refusal(farm))
    return home


def output_of(farm, script):
    farm.gpufarm(SUBMIT, "--", "sh", "-c", script)
    return json.loads(farm.value("SELECT detail FROM results ORDER BY id DESC LIMIT 1"))["output"]


def test_an_agent_refuses_code_by_default_and_the_submitter_is_told(farm):
    start_agent(farm, "")
    done = farm.gpufarm(SUBMIT, "--deadline", "1s", "--", "true", status=3)
    assert "lab-1: it runs no submitted code" in done.stderr
    assert "`run = true` under [code]" in done.stderr
    assert farm.value("SELECT count(*) FROM results") == 0
    farm.gpufarm(f"{SUBMIT} gemm n=4 k=4")


def test_an_agent_that_cannot_confine_says_so(lab, farm):
    launcher = program(lab.write("old_kernel.c", WITHOUT_LANDLOCK), lab.path / "old_kernel")
    start_agent(farm, "[code]\nrun = true\n", launcher=[launcher])
    assert "cannot confine submitted code: the kernel offers no Landlock" in refusal(farm)


def test_a_plugin_and_its_data_travel_by_hash(lab, farm, agent):
    user = farm.enrol("user", "ada")
    plugin(ROOT / "tests/plugins/twice.c", lab.path / "libtwice.so")
    plugin(EXAMPLES / "gemv.c", lab.path / "libmine.so")
    lab.write("a.mtx", "%%MatrixMarket matrix array real general\n2 2\n1\n2\n3\n4\n")
    user.gpufarm(f"{SUBMIT} libtwice.so fault=none,zeros", status=1)
    user.gpufarm(f"{SUBMIT} gemv a=@a.mtx dtype=f32 impl=@libmine.so")
    rows = user.sql("SELECT status, code_hash FROM results ORDER BY case_key")
    assert [row["status"] for row in rows] == ["pass", "pass", "fail"]
    assert all((agent.path / "cache/blobs" / row["code_hash"]).exists() for row in rows)
    assert "runs only on its agents" in farm.gpufarm("bisect r1 --local", status=2).stderr


def test_code_is_kept_from_the_agents_home_and_variables(lab, farm, agent):
    key = agent.path / "keys/agent.token"
    allowed = lab.write("allowed", "text")
    attempts = {
        f"cat {allowed}": True,
        "echo x >mine && echo x >$TMPDIR/mine && mv mine $HOME/other": True,
        f"cat {key}": False,
        f"ln -s {key} link && cat link": False,
        f"ln {key} hard": False,
        f"cat /proc/{agent.daemon.pid}/root{key}": False,
        f"cat /proc/{agent.daemon.pid}/environ": False,
        f"ls {agent.path}/spool": False,
        f"ls {agent.path}/cache/blobs": False,
        f"echo x >>{agent.path}/agent.conf": False,
        f"echo x >>{allowed}": False,
        "env | grep hunter2": False,
        "test $(id -u) = 0": False,
    }
    assert key.exists()
    script = "".join(f"({line}) >/dev/null 2>&1 && echo y || echo n; " for line in attempts)
    worked = [answer == "y" for answer in output_of(farm, script).split()]
    assert dict(zip(attempts, worked, strict=True)) == attempts


def test_code_reaches_no_socket(lab, farm, agent):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(lab.path / "s"))
        (lab.path / "s").chmod(0o777)
        listener.listen()
        code = f"import socket; print(socket.socket(socket.AF_UNIX).connect_ex('{lab.path}/s'))"
        assert int(output_of(farm, f'{sys.executable} -c "{code}"')) == errno.ECONNREFUSED


def descendants(pid):
    children = children_of(pid)
    return children.union(*map(descendants, children))


def sleepers(agent):
    def is_sleeper(pid):
        with contextlib.suppress(OSError):
            return Path(f"/proc/{pid}/comm").read_text() == "sleep\n"
        return False

    found = [pid for pid in descendants(agent.daemon.pid) if is_sleeper(pid)]
    return found if len(found) == 2 else None


@pytest.mark.parametrize("how", ["cancel", "cancel with the keeper suspended", "kill"])
def test_no_process_or_file_is_left(farm, agent, how):
    farm.gpufarm("submit --device cpu -- sh -c", "(setsid sleep 999 &); sleep 999")
    pids = wait_for(lambda: sleepers(agent), "the command to start")
    folder = Path(f"/proc/{pids[0]}/cwd").resolve().parent
    assert folder.name.startswith("gpufarm-code-")
    if "suspended" in how:
        for keeper in children_of(agent.daemon.pid):
            os.kill(keeper, signal.SIGSTOP)
    if "cancel" in how:
        farm.gpufarm("cancel 1", status=None)
    else:
        agent.daemon.stop(signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, pids)) and not folder.exists(), "the clearing up")
