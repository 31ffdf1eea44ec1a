"""The limits on cores and memory are found, and a run ends with an error before it meets them."""

import resource
import subprocess
import sys
from pathlib import Path

import pytest

import corepl
from corepl import resources
from corepl.networks import memory

import one_pass

MB = resources.MEGABYTE
UNLIMITED = str(2**63 - 4096)
# The process's groups, the files of the hierarchy, and then the memory and cores that they allow.
TREES = {
    "a container": ("0::/", {"memory.max": 900 * MB, "cpu.max": "250000 100000"}, 900, 3),
    "a job inside a slice": (
        "0::/slice/job/step",
        {
            "slice/memory.max": 700 * MB,
            "slice/cpu.max": "200000 100000",
            "slice/job/memory.max": 800 * MB,
            "slice/job/step/memory.max": "max",
            "slice/job/step/cpu.max": "max 100000",
            "slice/other/memory.max": 100 * MB,
        },
        700,
        2,
    ),
    "a soft limit": ("0::/job", {"job/memory.high": 600 * MB, "job/memory.max": "max"}, 600, 8),
    "version 1": (
        "5:memory:/slurm/job\n4:cpu,cpuacct:/slurm/job\n3:pids:/other\n0::/",
        {
            "memory/memory.limit_in_bytes": UNLIMITED,
            "memory/slurm/job/memory.limit_in_bytes": 500 * MB,
            "memory/other/memory.limit_in_bytes": 100 * MB,
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
            "cpu/slurm/cpu.cfs_quota_us": 50000,
            "cpu/slurm/cpu.cfs_period_us": 100000,
        },
        500,
        1,
    ),
    "version 1, mounted from inside": (
        "5:memory:/docker/abc",
        {"memory/memory.limit_in_bytes": 400 * MB},
        400,
        8,
    ),
    "no groups": ("", {}, 4000, 8),
}


def write_tree(folder, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


@pytest.fixture
def confine(tmp_path, monkeypatch):
    """Puts the process in the groups of a mock hierarchy, on a machine of 8 cores and 4,000 MB."""
    monkeypatch.setattr(resources, "_GROUPS", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(resources, "_machine_memory", lambda: 4000 * MB)
    monkeypatch.setattr(resources.os, "sched_getaffinity", lambda _: range(8), raising=False)
    for name in "_memory_groups", "_core_quotas":
        monkeypatch.setattr(resources, name, getattr(resources, name).__wrapped__)
    return lambda membership, files: write_tree(tmp_path, membership, files)


@pytest.mark.parametrize("name", TREES)
def test_the_tightest_limit_is_found(confine, name):
    membership, files, megabytes, cores = TREES[name]
    confine(membership, files)
    assert (resources.memory_limit(), resources.usable_cores()) == (megabytes * MB, cores)


def test_what_others_use_is_not_spare_but_their_cache_is(confine):
    statistics = f"anon {2800 * MB}\ninactive_file {60 * MB}\nactive_file {20 * MB}"
    statistics += f"\nslab_reclaimable {10 * MB}"
    files = {"memory.max": 3000 * MB, "memory.current": 2990 * MB, "memory.stat": statistics}
    confine("0::/", files)
    assert resources.spare_memory() == 100 * MB
    assert memory.fits(70 * MB, None)
    assert not memory.fits(110 * MB, None)


WALK = """mexpr let sd = assume (Gamma 2.0 1.0) in
foldl (lam x. lam. let x = assume (Laplace x sd) in observe 0.0 (Gaussian x 1.0); x)
  0.0 (make 500 ())"""


def test_a_small_run_is_not_blamed_for_a_full_group(confine):
    model = one_pass.compile_source(WALK)
    log_z = model.run(2000, seed=1, threads=2).log_z
    confine("0::/", {"memory.high": 3000 * MB, "memory.current": 3001 * MB})
    assert model.run(2000, seed=1, threads=2).log_z == log_z


NESTED = """
import os, resource, sys
import corepl
program = corepl.compile(sys.argv[1], delay="none")
filters = corepl.compile_source(sys.argv[2], method="smc-nested")
used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (used + (4 << 30),) * 2)
program.run(20_000, seed=1, threads=8)
filters.run(20, iterations=50, seed=1, threads=8)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_runs_inside_runs_share_a_limited_address_space():
    command = [sys.executable, "-c", NESTED, Path(__file__).parents[1] / "methods/infer.mc", WALK]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


CONFINED = """
import pathlib, resource, sys
import corepl
from corepl import resources
resources._GROUPS = pathlib.Path(sys.argv[1])
resources._MEMBERSHIP = resources._GROUPS / "membership"
model = corepl.compile(sys.argv[2], delay="none").plain()
held = bytearray(b"x") * int(sys.argv[3])
for runs in 1, 8:
    try:
        model.run(4000, threads=8, runs=runs)
    except corepl.CoreplError as error:
        print(*error.message.split())
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(("held", "cause"), [(0, "out of memory"), (600 * MB, "allowed is in use")])
def test_the_limit_holds_for_the_whole_process(tmp_path, held, cause):
    write_tree(tmp_path, "0::/job", {"job/memory.max": 1000 * MB})
    command = [
        sys.executable,
        "-c",
        CONFINED,
        tmp_path,
        Path(__file__).with_name("hog.mc"),
        str(held),
    ]
    done = subprocess.run(command, preexec_fn=lift_address_limit, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    alone, side_by_side, peak = done.stdout.splitlines()
    assert cause in alone
    assert "hog.mc:4:10: `xs`, with 100,000 items" in side_by_side
    assert int(peak) * 1024 < 1000 * MB


def lift_address_limit():
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (hard, hard))


def test_the_variables_that_take_memory_are_named():
    text = """external n : Int
    let shared = create n (lam i. i)
    mexpr
    let scale = assume (Gamma 2.0 1.0) in
    let means = create n (lam. assume (Gaussian 0.0 1.0)) in
    let labels = create n (lam. prune (Categorical [0.5, 0.5])) in
    let total = foldl addf 0.0 (map (lam i. scale * int2float i) shared) in
    iter (lam mean. observe total (Gaussian mean scale)) means;
    observe 1.0 (Gaussian (int2float (pruned (get labels (last shared)))) 1.0);
    head means"""
    lines = [line.split(":", 1)[1] for line in one_pass.compile_source(text).image.holders]
    assert [line.split(":")[0] for line in lines] == ["5", "6", "5", "6"]
    assert ["`means`" in line for line in lines] == [True, False, True, False]
    assert "--delay none" in lines[2]
    assert "`labels`, which are pruned" in lines[3]


@pytest.mark.parametrize("lanes", "01")
@pytest.mark.parametrize("call", ["(3 * f (n + step ())) % 7", "1 + f (n + step ())"])
def test_a_recursion_that_never_returns_is_an_error(call, lanes, monkeypatch):
    monkeypatch.setenv("COREPL_LANES", lanes)
    monkeypatch.setattr("corepl.runtime.session._STACK_BYTES", 16 * MB)
    text = f"let step = lam. assume (Poisson 1.0)\nmexpr recursive let f = lam n. {call} in f 0"
    with pytest.raises(corepl.CoreplError, match="too deep") as caught:
        one_pass.compile_source(f"{text} -- lanes {lanes}").run(100, threads=1)
    assert caught.value.place.line == 2
