"""Measures one system on one model, in a process of its own. The job and its figures are JSON."""

import hashlib
import importlib
import json
import sys

import numpy as np

from nuts.cases import CASES, Plan
from nuts.measurement import Measurement, summarise
from nuts.simulated import flattened


def _setup(data: dict, plan: Plan) -> str:
    digest = hashlib.sha256()
    for value in flattened(data).values():
        digest.update(np.asarray(value, float).tobytes())
    lengths = f"{plan.chains} × {plan.draws:,} draws"
    return f"{lengths} of data {digest.hexdigest()[:8]}"


def measure(system: str, model: str, scale: float, seed: int, options: dict) -> Measurement:
    case = CASES[model]
    data, plan = case.data(), case.plan.scaled(scale)._replace(seed=seed)
    run = importlib.import_module(f"nuts.with_{system}").sample(case, data, plan, **options)
    return summarise(run, _setup(data, plan))


if __name__ == "__main__":
    print(json.dumps(measure(**json.loads(sys.argv[1]))._asdict()))
