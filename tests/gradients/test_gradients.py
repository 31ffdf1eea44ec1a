"""Gradients of the models in `snippets.py` agree with finite differences.

A topic's snippets are compiled as one model. With COREPL_LONG_TESTS set none is left out, and each
is also tried alone, which names the one at fault.
"""

import os

import numpy as np
import pytest

import corepl
from corepl.runtime.jobs import Floats
from corepl.runtime.tables import Table

import snippets
from differences import Subject, is_coordinate, point_of, subject

IS_LONG = "COREPL_LONG_TESTS" in os.environ
# Of the topics that are slow to compile, the snippets that the usual mode tries.
QUICK = {
    "matrices": ["exponential at zero"],
    "equations": ["adaptive", "Brownian path"],
    "observed": [f"observed {name}" for name in ("Gamma", "Beta", "StudentT", "Poisson")],
    "drawn": ["drawn Gamma", "drawn Dirichlet", "drawn MultivariateGaussian"],
    "static delay": ["state space", "rate"],
    "dynamic delay": ["slopes that cancel"],
    "pruned": ["mixture", "chain", "topics", "topics that underflow"],
    "plates": ["plate"],
}


def at_special_values(model: Subject, trace: Table) -> Floats:
    """The trace's point, with every `a`, `b` and `c` exactly 0."""
    places = [model.model.image.sites[s] for s in trace["choices"]["site"][0][is_coordinate(trace)]]
    are_parameters = [
        (place.path, place.line) == ("model.mc", snippets.PARAMETERS_LINE) for place in places
    ]
    assert any(are_parameters)
    point = point_of(trace).copy()
    point[are_parameters] = 0.0
    return point


def check(chosen: list[str], **options: str) -> None:
    with subject(snippets.program(chosen), snippets.DATA, **options) as model:
        first, second = model.living_traces(2)
        assert model.check(first) >= len(chosen)
        model.check(second)
        model.check(first, at_special_values(model, first))


@pytest.mark.parametrize("topic", snippets.TOPICS)
def test_a_topic(topic: str) -> None:
    every, options = snippets.TOPICS[topic]
    check([every[name] for name in (every if IS_LONG else QUICK.get(topic, every))], **options)


if IS_LONG:

    @pytest.mark.parametrize(
        ("topic", "name"),
        [(t, name) for t, (every, _) in snippets.TOPICS.items() for name in every],
    )
    def test_a_snippet(topic: str, name: str) -> None:
        every, options = snippets.TOPICS[topic]
        check([every[name]], **options)


@pytest.mark.parametrize("delay", ["none", "auto"] if IS_LONG else ["none"])
def test_nuts_samples_a_brownian_path(delay: str) -> None:
    text = """mexpr
        let path = assume (Wiener ()) in
        iter (lam t. observe (0.5 * t) (Gaussian (path t) 0.5)) [2.0, 1.0, 3.0];
        path 1.0"""
    times = np.array([2.0, 1.0, 3.0])
    covariance = np.minimum.outer(times, times)
    gain = np.linalg.solve(covariance + 0.25 * np.eye(3), covariance[1])
    mean, sd = gain @ (0.5 * times), np.sqrt(1 - gain @ covariance[1])
    result = corepl.compile_source(text, method="mcmc-nuts", delay=delay).run(seed=1)
    samples, error = result.samples, sd / np.sqrt(result.ess)
    assert result.ess > 1000
    assert samples.mean() == pytest.approx(mean, abs=4 * error)
    assert samples.std() == pytest.approx(sd, abs=4 * error)
