"""Runs a CorePPL model through the Python API."""

import os
import tempfile
from functools import partial

import corepl
from corepl.data import binding
from corepl.version import __version__
from nuts.cases import Case, Plan
from nuts.chains import Chain, Chains, timed

FEWEST_DRAWS = 4
BRIEF_SECONDS = 5


def _compile(text: str, method: str) -> corepl.Model:
    model = corepl.compile_source(text, method=method)
    _ = model.engine  # loads the code, which a run would otherwise do
    return model


def _compile_after_edit(case: Case, method: str) -> tuple[corepl.Model, float]:
    """A first compilation fills the library's cache, as it would have before an edit."""
    text = case.source(".mc").read_text("utf-8")
    _compile(text, method)
    # An edit that left the machine code as it was would find that in the cache too.
    return timed(_compile, text.replace("mexpr", "mexpr weight 0.125;", 1), method)


def _chain(case: Case, result: corepl.Result, seconds: float, warm_up_share: float) -> Chain:
    posterior = result.to_arviz().posterior
    draws = {name: posterior[name].values[0] for name in case.quantities.split()}
    divergences = result.runs[0].diagnostics.get("divergences")
    count = None if divergences is None else int(divergences)
    return Chain(draws, warm_up_share * seconds, (1 - warm_up_share) * seconds, count)


def _sample(case: Case, data: dict, plan: Plan, method: str) -> Chains:
    model, compile_seconds = _compile_after_edit(case, method)
    given = {name: data[name] for name in model.externals}

    def load() -> None:
        binding.bind(binding.gather(given, model.image), model.image)

    def run(draws: int, seed: int) -> tuple[corepl.Result, float]:
        result, seconds = timed(partial(model.run, draws, seed=seed, data=given, runs=1, threads=1))
        return result, seconds - loading

    loading = min(timed(load)[1] for _ in range(2))
    # A run is timed whole, so the first chain's warm-up is timed by a run with almost no draws.
    warm_up = run(FEWEST_DRAWS, plan.seeds[0])[1]
    if warm_up < BRIEF_SECONDS:  # then what only a first run does is worth telling apart
        first, warm_up = warm_up, run(FEWEST_DRAWS, plan.seeds[0])[1]
        compile_seconds += max(0.0, first - warm_up)
    runs = [run(plan.draws, seed) for seed in plan.seeds]
    share = min(1.0, warm_up / runs[0][1])
    chains = [_chain(case, result, seconds, share) for result, seconds in runs]
    return Chains(f"corepl {__version__} with `{method}`", compile_seconds, chains)


def sample(case: Case, data: dict, plan: Plan, method: str) -> Chains:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["COREPL_CACHE"] = cache
        return _sample(case, data, plan, method)
