"""Builds a model with CmdStan's makefile, and runs its executable."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from nuts.cases import Case, Plan
from nuts.chains import Chain, Chains, timed
from nuts.simulated import flattened

# Eigen aligns its data by the instruction set, so CmdStan's own object and header must be built
# with the same flags. STAN_FLAGS gives those copies names of their own.
MAKE_FLAGS = (
    "STANCFLAGS=--O1",
    "CXXFLAGS_OPTIM=-march=native",
    "STAN_NO_RANGE_CHECKS=true",
    "PRECOMPILED_HEADERS=true",
    "STAN_FLAGS=_native_nochecks",
)
MISSING = (
    "CmdStan was not found. Install it, as with `conda install -c conda-forge cmdstan`, "
    "and set CMDSTAN to the folder that holds its makefile"
)


def home() -> Path:
    import cmdstanpy

    try:
        return Path(cmdstanpy.cmdstan_path())
    except ValueError:
        raise SystemExit(MISSING) from None


def _output(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{done.stdout}{done.stderr}{Path(str(command[0])).name} failed")
    return done.stdout


def _make(*targets: object) -> None:
    # conda's CmdStan needs the compiler beside it, which only an active environment names.
    beside = sorted(home().parent.glob("*-conda-*-g++"))
    compiler = [f"CXX={beside[0]}"] if beside and "CXX" not in os.environ else []
    _output("make", "-C", home(), *MAKE_FLAGS, *compiler, *targets)


def _build_shared_parts() -> None:
    """Builds what CmdStan keeps between models, so that no model's time includes it."""
    parts = "$$(CMDSTAN_MAIN_O) $$(PRECOMPILED_MODEL_HEADER)"
    dependencies = f"$$(addsuffix .d,$$(basename $$(basename {parts})))"
    # The makefile defines these names only after --eval is read.
    _make(f"--eval=.SECONDEXPANSION:\nshared: {parts} {dependencies}", "shared")


def _write(path: Path, values: dict) -> Path:
    path.write_text(json.dumps(values, default=np.ndarray.tolist), "utf-8")
    return path


def _read(path: Path, case: Case, seconds: float) -> Chain:
    """Stan reports only wall times, so the CPU time is parted in their ratio."""
    text = path.read_text("utf-8")
    headings, *rows = (line for line in text.splitlines() if not line.startswith("#"))
    names = np.array([heading.partition(".")[0] for heading in headings.split(",")])
    table = np.loadtxt(rows, delimiter=",")
    walls = re.findall(r" (\S+) seconds \((?:Warm-up|Sampling)\)", text)
    warm_up, sampling = (max(float(wall), 0.0005) for wall in walls)  # given to a millisecond
    share = warm_up / (warm_up + sampling)
    draws = {name: table[:, names == name] for name in case.quantities.split()}
    divergences = int(table[:, names == "divergent__"].sum())
    return Chain(draws, share * seconds, (1 - share) * seconds, divergences)


def run_chains(program: Path, case: Case, data: dict, plan: Plan) -> list[Chain]:
    output = program.with_suffix(".csv")
    files = ["data", f"file={_write(program.with_suffix('.json'), flattened(data))}"]
    files += ["output", f"file={output}", "refresh=0"]
    if case.start:
        files.append(f"init={_write(program.with_suffix('.start.json'), case.start)}")
    idle = "sample", "num_warmup=0", "num_samples=0", "algorithm=fixed_param"
    loading = min(timed(_output, program, *idle, *files)[1] for _ in range(2))
    method = ["sample", f"num_warmup={plan.warm_up}", f"num_samples={plan.draws}"]
    method += ["algorithm=hmc", f"metric={'dense_e' if case.dense else 'diag_e'}"]
    chains = []
    for seed in plan.seeds:
        _, seconds = timed(_output, program, *method, *files, "random", f"seed={seed}")
        chains.append(_read(output, case, seconds - loading))
    return chains


def sample(case: Case, data: dict, plan: Plan) -> Chains:
    _build_shared_parts()
    with tempfile.TemporaryDirectory() as folder:
        program = Path(shutil.copy(case.source(".stan"), folder)).with_suffix("")
        _, seconds = timed(_make, program)
        chains = run_chains(program, case, data, plan)
    version = re.search(r"\d+\.\d+\.\d+", _output(home() / "bin" / "stanc", "--version"))[0]
    return Chains(f"CmdStan {version}", seconds, chains)
