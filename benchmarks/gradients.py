"""Compares corepl's NUTS with CmdStan's and NumPyro's, on models with continuous parameters.

Each CorePPL model is written plainly, and each peer's is tuned. Measurements are saved by system
and model, so `--systems corepl` compares a new run with the peers' last. CmdStan is found through
the variable CMDSTAN, or where CmdStanPy installs it.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from measure import Failed, is_installed
from nuts import saved, tables, with_stan
from nuts.cases import CASES
from nuts.measurement import Measurement
from nuts.tables import SYSTEMS

HERE = Path(__file__).resolve().parent
RESULTS = HERE.parent / "build" / "gradients.json"
PACKAGES = {"corepl": "corepl", "stan": "cmdstanpy", "numpyro": "numpyro"}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=CASES, default=list(CASES), metavar="M", help="%(choices)s")
    add("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS), help="those to measure")
    add("--table", action="store_true", help="measures nothing, and prints what is saved")
    add("--results", type=Path, default=RESULTS, metavar="FILE", help="by default %(default)s")
    add("--scale", type=float, default=1.0, help="multiplies the chains' lengths")
    add("--seed", type=int, default=1, help="for the chains; the data do not change")
    add("--method", default="mcmc-nuts", help="corepl's, by default %(default)s")
    arguments = parser.parse_args()
    if not 0 < arguments.scale <= 1000:
        parser.error("--scale must be above 0 and at most 1000")
    if not 0 <= arguments.seed < 10**9:
        parser.error("--seed must be from 0 to 999,999,999")
    return arguments


def _require(systems: list[str]) -> None:
    for package in "arviz", *map(PACKAGES.get, systems):
        if not is_installed(package):
            raise SystemExit(f"{package} is missing; pip install '.[benchmarks]' brings it")
    if "stan" in systems:
        with_stan.home()


def _measure(system: str, model: str, arguments: argparse.Namespace) -> Measurement:
    job = {"system": system, "model": model, "scale": arguments.scale, "seed": arguments.seed}
    job["options"] = {"method": arguments.method} if system == "corepl" else {}
    path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-P", "-m", "nuts.worker", json.dumps(job)],
        env=os.environ | ONE_THREAD | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        print(done.stderr, end="", file=sys.stderr)
        raise Failed(f"failed with status {done.returncode}")
    return Measurement(**json.loads(done.stdout.splitlines()[-1]))


def _measure_all(arguments: argparse.Namespace) -> list[str]:
    """Saves each measurement as it is made, and gives the failures."""
    failures = []
    for model in arguments.models:
        for system in arguments.systems:
            try:
                found = _measure(system, model, arguments)
                outcome = f"{found.ess_per_second:,.1f} effective samples a second"
            except Failed as failure:
                found, outcome = None, failure
                failures.append(f"{model}: {SYSTEMS[system]} {failure}")
            print(f"{model}, {SYSTEMS[system]}: {outcome}", file=sys.stderr)
            saved.update(arguments.results, model, system, found)
    return failures


def main() -> int:
    arguments, failures = _arguments(), []
    saved.read(arguments.results)  # a wrong file is refused before any work
    if not arguments.table:
        _require(arguments.systems)
        failures = _measure_all(arguments)
    everything = saved.read(arguments.results)
    shown = {model: everything[model] for model in arguments.models if everything.get(model)}
    if not shown:
        raise SystemExit(f"{arguments.results} has no measurements of these models")
    notes = failures + tables.problems(shown)
    print(tables.markdown(shown, notes), end="")
    return int(bool(notes))


if __name__ == "__main__":
    sys.exit(main())
