"""What the compiler says about delay: fates, the transformed program, the network and faults."""

import math
import re

import pytest

import corepl
from corepl.api import compiling

import one_pass


def fates(path, **options):
    return {fate.name: fate for fate in compiling.explain(path, prune="off", **options)}


def test_the_coin_is_drawn_once_from_its_posterior(examples):
    text = compiling.emit(examples / "coin.mc", "transformed", delay="static")
    assert re.findall(r"assume \(.*", text) == ["assume (Beta 10.0 4.0)"]
    assert "observe true (Bernoulli 0.6)" in text


@pytest.mark.parametrize("name", ["birth_death", "outbreak", "nile", "random_walk"])
def test_delayed_variables_and_refs_become_plain_numbers(examples, name):
    text = compiling.emit(examples / f"{name}.mc", "transformed", delay="static", prune="off")
    assert not re.search(r"\b(ref|deref|modref|Known)\b", text)
    assert len(re.findall(r"assume \((Gamma|Beta|Gaussian) ", text)) <= 1


def test_a_model_with_nothing_conjugate_is_left_alone(examples):
    texts = {
        compiling.emit(examples / "volatility.mc", "transformed", delay=mode)
        for mode in ("none", "auto", "static")
    }
    assert len(texts) == 1


def test_fates_name_the_deciding_line(write):
    path = write(
        "model.mc",
        """mexpr
        let p = assume (Beta 1.0 1.0) in
        let s = assume (Gamma 2.0 1.0) in
        let means = create 2 (lam. assume (Gaussian 0.0 1.0)) in
        observe true (Bernoulli p);
        observe 0.3 (Gaussian (get means 0) s);
        p""",
    )
    found = fates(path)
    assert {name: (fate.fate, fate.decided_at.line) for name, fate in found.items()} == {
        "p": ("delayed statically", 5),
        "s": ("sampled", 6),
        "means": ("delayed statically", 6),
    }
    assert fates(path, delay="dynamic")["p"].fate == "delayed dynamically"
    assert [fate.fate for fate in fates(path, delay="none").values()] == ["sampled"] * 3


def test_a_variable_that_a_call_always_draws_first_is_sampled(write):
    path = write(
        "model.mc",
        """mexpr
        recursive let follow = lam rate. lam left.
          let left = left - assume (Exponential (rate + 1.0)) in
          if left < 0.0 then rate else follow (let next = assume (Gamma 2.0 1.0) in next) left in
        let first = assume (Gamma 2.0 1.0) in
        observe 0.0 (Exponential (follow first 3.0))""",
    )
    found = fates(path)
    assert [found[name].fate for name in ("first", "next")] == ["sampled"] * 2
    assert found["first"].reason == "a sum needs its value"


def test_a_small_mixture_becomes_plain_numbers(write):
    text = """external ys : [Float] mexpr
    let rows = create 3 (lam. assume (Dirichlet (make 3 1.0))) in
    let rates = create 3 (lam. assume (Gamma 2.0 1.0)) in
    foldl (lam state. lam y.
      let next = assume (Categorical (get rows state)) in
      observe y (Exponential (get rates next)); next) 0 ys;
    (rows, rates)"""
    assert not re.search(r"\b(ref|thaw)\b", compiling.emit(write("model.mc", text), "transformed"))


def test_only_static_delay_draws_where_families_mix(write):
    path = write(
        "model.mc",
        """external n : Int mexpr
        let p = assume (Beta 1.0 1.0) in
        let r = assume (Gamma 2.0 0.1) in
        observe 1 (Poisson r);
        observe true (Bernoulli (if n > 0 then p else r))""",
    )
    assert fates(path, delay="static")["p"].fate == "sampled"
    assert fates(path)["p"].fate == "delayed dynamically"


def test_delay_gives_way_to_a_marked_variable(write):
    path = write(
        "model.mc",
        """mexpr
        let p = assume (Beta 1.0 1.0) in
        let z = prune (Categorical [0.5, 0.5]) in
        observe true (Bernoulli (get [p, 0.5] (pruned z)))""",
    )
    assert [fate.fate for fate in compiling.explain(path)] == ["sampled", "pruned"]


def arcs(dot):
    labels = dict(re.findall(r'(n\d+) \[label="(\w+)', dot))
    return {(labels[a], labels[b]) for a, b in re.findall(r"(n\d+) -> (n\d+)", dot)}


def test_the_network_has_plates_and_multiplexers(write):
    text = """external n : Int mexpr
    let means = create n (lam. assume (Gaussian 0.0 1.0)) in
    iter (lam.
      let k = assume (UniformDiscrete 0 (n - 1)) in
      observe 0.5 (Gaussian (2.0 * get means k) 1.0)) means"""
    dot = compiling.emit(write("model.mc", text), "network")
    assert arcs(dot) == {("means", "get"), ("k", "get"), ("get", "observe")}
    assert dot.count("subgraph cluster") == 2


def test_names_in_the_network_stay_text(write):
    text = r'mexpr let #var"a\"]\\N<&lt;" = assume (Beta 1.0 1.0) in #var"a\"]\\N<&lt;"'
    assert r'label="a\"]\\N<&amp;lt; ~ Beta' in compiling.emit(write("model.mc", text), "network")


FAULTS = {
    "Beta: both shapes": "let p = assume (Beta bad 1.0) in observe true (Bernoulli p)",
    "Gamma: the shape": "let r = assume (Gamma 1.0 bad) in observe 1 (Poisson r)",
    "Poisson: the mean": "let r = assume (Gamma 1.0 1.0) in observe 1 (Poisson (bad * r))",
    "Exponential: the rate": "let r = assume (Chi2 1) in observe 1.0 (Exponential (bad * r))",
    "Binomial: the number": "let p = assume (Beta 1.0 1.0) in observe 1 (Binomial (floorfi bad) p)",
    "Dirichlet: there must": "let p = assume (Dirichlet [1.0, bad]) in observe 1 (Categorical p)",
    "outside|index": (
        "let p = assume (Dirichlet [1.0, 1.0]) in "
        "observe 1 (Categorical p); weight (get p (floorfi bad))"
    ),
    "Gaussian: the mean": (
        "let t = assume (Chi2 1) in "
        "weight (sin (assume (Gaussian (sqrt bad) (1.0 / sqrt t)))); observe 1 (Poisson t)"
    ),
    "log-weight is NaN": (
        "let x = assume (Gaussian 0.0 1.0) in observe 1.0 (Gaussian (x * sqrt bad) 1.0)"
    ),
    "Gaussian: the standard": "let x = assume (Gaussian 0.0 1.0) in observe 1.0 (Gaussian x bad)",
}


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_invalid_parameters_are_located(mode):
    lines = [
        f"if which == {number} then {text} else" for number, text in enumerate(FAULTS.values())
    ]
    text = "\n".join(["external which : Int external bad : Float mexpr", *lines, "()"])
    model = one_pass.compile_source(text, delay=mode, prune="off")
    for number, message in enumerate(FAULTS):
        with pytest.raises(corepl.CoreplError, match=message) as caught:
            model.run(10, seed=1, data={"which": number, "bad": -2.0})
        assert caught.value.place.line == number + 2


def test_an_impossible_observation_is_a_result():
    text = """external k : Int mexpr
    let p = assume (Beta 1.0 1.0) in observe k (Binomial 2 p); observe 1 (Binomial 2 p); p"""
    assert one_pass.compile_source(text).run(10, seed=1, data={"k": 9}).log_z == -math.inf


def test_a_model_too_long_to_delay_is_sampled(write):
    text = "mexpr let p = assume (Beta 1.0 1.0) in " + "observe true (Bernoulli p);" * 5000 + "p"
    fate = fates(write("model.mc", text))["p"]
    assert fate.fate == "sampled"
    assert "write them as loops" in fate.reason
