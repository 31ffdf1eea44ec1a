"""The ways to compile and run a generated program."""

import math
import os
from typing import NamedTuple
from unittest import mock

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from corepl import compiler, frontend, options
from corepl.errors import Source
from corepl.inference import methods
from corepl.options import CompileOptions

import one_pass
from oracle.programs import complete
from oracle.terms import DATA, call, lam, let, pair, source, subterms

RUNS, PARTICLES = 24, 4_000
METHODS = (*methods.METHODS, "smc-bpf", "smc-bpf")
# Particles and iterations, for the methods that iterate.
EFFORTS = {
    "smc-nested": (200, 60),
    "smc-tempered": (40, None),
    "pmcmc-pimh": (50, 150),
    "pmcmc-pmmh": (50, 300),
    "mcmc-lightweight": (8_000, None),
}
_FILTER = 'particles = {particles}, resample = "{placement}"'
INFERS = {
    "default": "Default {{runs = {runs}}}",
    "importance": "Importance {{particles = {particles}}}",
    "patient": "Importance {{particles = {particles}, earlyStop = false}}",
    "filter": f"BPF {{{{{_FILTER}, resampleFrac = {{threshold}}}}}}",
    "alive": f"APF {{{{{_FILTER}}}}}",
    "pimh": "PIMH {{particles = 50, iterations = 150}}",
    "naive": "NaiveMCMC {{iterations = 8000}}",
    "trace": "TraceMCMC {{iterations = 8000}}",
    "lightweight": "LightweightMCMC {{driftKernel = true}}",
    "thinned": """LightweightMCMC {{keepSample = lam i. eqi (modi i 2) 1,
        continue = (lam. 1, lam n. lam. lam. (addi n 1, lti n 8000))}}""",
}
_PROBABILISTIC = {"assume", "assumeDrift", "prune", "delay", "observe", "weight"}


class Variant(NamedTuple):
    method: str = "is-lw"
    delay: str = "none"
    prune: str = "off"
    resample: str = "auto"
    lanes: bool = False
    threshold: float = 0.5
    reprinted: bool = False  # compiled from `--emit transformed`
    infer: str | None = None  # the program is the model of this entry of `INFERS`

    def without_resampling(self):
        infer = self.infer
        if infer in ("default", "filter", "alive", "pimh"):
            infer = "importance"
        method = "smc-bpf" if self.method == "smc-apf" else self.method
        return self._replace(method=method, threshold=0.0, infer=infer)


class Run(NamedTuple):
    log_z: float | None
    words: np.ndarray
    log_weights: np.ndarray


def _infers(program):
    return any(tree.op == "inferred" for tree in subterms(program))


def variant(random, program):
    choices = METHODS, options.DELAYS, options.PRUNINGS, options.RESAMPLINGS
    choices += (True, True, False), (0.0, 0.5, 1.0, 1.0)
    infer = random.choice(list(INFERS)) if _infers(program) or random.random() < 0.15 else None
    return Variant(*map(random.choice, choices), random.random() < 0.15, infer)


def _is_ordinary(value):
    return not any(
        tree.op in ("resample", "cancel", "inferred")
        or (tree.op == "name" and tree.attr in _PROBABILISTIC)
        for tree in subterms(value)
    )


def _under_infer(program, method):
    """The first definitions stay outside, for the model to capture."""
    if program.op == "let" and _is_ordinary(program.args[0]):
        return let(program.attr, program.args[0], _under_infer(program.args[1], method))
    report = pair(call("distEmpiricalNormConst", "found"), call("distEmpiricalSamples", "found"))
    return let("found", call("infer", f"({method})", lam("_", program)), report)


def text_of(program, way, particles=PARTICLES):
    if way.infer:
        method = INFERS[way.infer].format(
            particles=particles,
            runs=min(particles, 300) if way.method == "pmcmc-pimh" else particles,
            placement="manual" if way.resample == "auto" else way.resample,
            threshold=way.threshold,
        )
        program = _under_infer(program, method)
    return source(complete(program))


def _compile(text, way):
    """Past the cache, which knows nothing of lanes or planted errors."""
    chosen = CompileOptions(*way[:4])
    with mock.patch.dict(os.environ, {} if way.lanes else {"COREPL_LANES": "0"}):
        loaded = frontend.load(Source("generated.mc", text))
        if way.reprinted:
            text = compiler.emit(loaded, chosen, "transformed")
            loaded = frontend.load(Source("reprinted.mc", text))
            chosen = chosen._replace(delay="none", prune="off")
        return one_pass.build(loaded, chosen)


def _runs(result, way):
    if not way.infer:
        living = [(raw, raw.log_weights > -math.inf) for raw in result.runs]
        return [Run(raw.log_z, raw.words[at], raw.log_weights[at]) for raw, at in living]
    runs = []
    for log_z, (values, log_weights) in result.samples:
        # Runs with as many samples each make one array of records, and others lists of tuples.
        values = np.asarray(values)
        words = structured_to_unstructured(values) if values.dtype.names else values
        runs.append(Run(None if math.isnan(log_z) else log_z, words, np.asarray(log_weights)))
    return runs


def run(program, way, particles=PARTICLES, runs=RUNS):
    """Also checks that more threads give the same first run."""
    if _infers(program) and not way.infer:
        way = way._replace(infer="importance")
    model = _compile(text_of(program, way, particles), way)
    particles, iterations = EFFORTS.get(way.method, (particles, None))
    settings = {
        "iterations": iterations,
        "seed": 1,
        "resample_frac": way.threshold,
        "data": {name: DATA[name][1] for name in model.externals},
    }
    found = _runs(model.run(particles, runs=runs, threads=1, **settings), way)
    # These chains share a pilot, whose samples are dealt out by their number.
    again = runs if model.method == "pmcmc-pmmh" else 1
    threaded = _runs(model.run(particles, runs=again, threads=3, **settings), way)[0]
    assert all(map(np.array_equal, found[0], threaded)), "three threads give another answer"
    return found
