"""What `compare` runs, and what it concludes. The verdicts are made here, to be of every kind."""

import math
from pathlib import Path

import pytest

import corepl
from corepl.results.comparison import Comparison
from corepl.results.evidence import Estimate, pooled_log_z
from corepl.results.rows import Row
from corepl.results.verdict import Stop, Verdict

FLIPS = "iter (lam flip. observe flip (Bernoulli bias)) [true, true, true, true, false]"
COIN_LOG_Z, FAIR_LOG_Z = math.log(1 / 30), math.log(1 / 32)
SETTLED, OPEN = Verdict(True, [], 0.03, None), Verdict(False, [], None, Stop.TIME)


@pytest.fixture
def verdicts(write, monkeypatch):
    """The verdict for each model's file. Variants, and models with a named method, get none."""
    write("coin.mc", f"mexpr let bias = assume (Beta 1.0 1.0) in {FLIPS}")
    write("fair.mc", f"mexpr let bias = 0.5 in {FLIPS}")
    given, run = {"coin.mc": SETTLED, "fair.mc": SETTLED}, corepl.Model.run

    def judged(model, *arguments, **keywords):
        result, options = run(model, *arguments, **keywords), model.recipe.options
        if options.method == options.delay == "auto":
            result.verdict = given[model.recipe.sources[0].path]
        return result

    monkeypatch.setattr(corepl.Model, "run", judged)
    return given


def test_variants_keep_to_the_runs_and_particles_asked_for(cli, verdicts):
    answer = cli("compare", "coin.mc", "-p", 50, "--json").json
    assert list(answer["variants"]) == ["ND", "DD", "SD"] and "reference" not in answer
    for variant in answer["variants"].values():
        assert (variant["particles"], len(variant["runs"])) == (50, 20)
        assert "settled" not in variant


def test_the_settled_value_shows_how_far_off_each_variant_is(cli, verdicts):
    arguments = ("compare", "coin.mc", "-p", 50, "--seed", 1, "--settled", "-m", "is-lw")
    answer = cli(*arguments, "--json", "--plot", "c.svg").json
    assert answer["reference"]["settled"]
    assert answer["reference"]["log_z"] == pytest.approx(COIN_LOG_Z)
    plain = answer["variants"]["ND"]
    assert answer["off_by"]["ND"] == pytest.approx(
        {"log_z": plain["log_z"] - COIN_LOG_Z, "se": math.hypot(plain["log_z_se"], 0.03)}
    )
    assert "(settled)" in Path("c.svg").read_text()
    assert "off by" in cli(*arguments).out
    verdicts["coin.mc"] = OPEN
    outcome = cli(*arguments)
    assert "off by" not in outcome.out and "not settled: out of time" in outcome.out
    assert "warning: coin: the time ran out" in outcome.err


@pytest.mark.parametrize("over", ["delay", "none"])
def test_a_bayes_factor_has_an_error_only_if_both_models_settled(verdicts, over):
    def compared():
        return corepl.compare("coin.mc", "fair.mc", over=over, particles=[20, 50], seed=1)

    found = compared()
    assert found.bayes_factors["fair"] == pytest.approx((FAIR_LOG_Z - COIN_LOG_Z, 0.03 * 2**0.5))
    assert list(found.to_json()["variants"])[-1] == "fair"
    assert "too close to call" in str(found)
    for name in verdicts:
        verdicts.update(dict.fromkeys(verdicts, SETTLED) | {name: OPEN})
        found = compared()
        assert found.to_json()["bayes_factors"]["fair"]["se"] is None
        assert str(found).endswith("(not settled)")


def test_a_model_with_a_named_method_has_not_settled(verdicts):
    corepl.compile("fair.mc", method="is-lw").save("fair.cpl")
    found = corepl.compare("coin.mc", "fair.cpl", over="none", particles=20)
    assert found.bayes_factors == {"fair": (pytest.approx(FAIR_LOG_Z - COIN_LOG_Z), None)}


def test_ctrl_c_shows_the_rows_so_far(cli, verdicts):
    verdicts["coin.mc"] = Verdict(False, [], None, Stop.INTERRUPT)
    outcome = cli("compare", "coin.mc", "fair.mc", "-p", 20)
    assert outcome.status == 130
    assert "not settled: interrupted" in outcome.out and "fair" not in outcome.out


def test_variants_that_are_one_estimator_are_pointed_out(write):
    write("m.mc", "mexpr observe 0.5 (Gaussian (sin (assume (Uniform 0.0 1.0))) 1.0)")
    assert "DD and SD compile to the same code." in str(corepl.compare("m.mc", particles=10))
    write(
        "m.mc",
        """mexpr let p = assume (Dirichlet [1.0, 1.0, 1.0]) in
        iter (lam y. observe y (Gaussian (int2float (assume (Categorical p))) 1.0))
          (make 30 0.5)""",
    )
    found = corepl.compare("m.mc", particles=10, prune="off", method="is-lw", seed=1)
    assert found.remarks == ["DD and SD gave the same log Z in each run: only their times differ."]


@pytest.mark.parametrize(("log_z", "blamed"), [(-9.0, "so ND probably"), (9.0, "so m may have")])
def test_the_lower_of_a_variant_and_the_settled_value_is_blamed(log_z, blamed):
    variant = Row("ND", "m", 10, [log_z, log_z + 0.1], Estimate(log_z, 0.1), 1.0, {})
    known = Row("m", "m", 10, [0.0], Estimate(0.0, 0.03), 1.0, {"warnings": []}, SETTLED)
    [warning] = Comparison([variant], reference=known).warnings
    assert blamed in warning


def test_compare_says_when_variants_disagree():
    def row(name, *log_zs):
        return Row(name, "m", 10, list(log_zs), pooled_log_z(log_zs, [None] * 3), 2.0, {})

    exact, near, far = row("SD", 0, 0, 0), row("DD", -0.1, 0, 0.1), row("ND", -9, -8, -7)
    assert near.efficiency == pytest.approx(1 / (0.01 * 2))
    assert Comparison([near, exact]).warnings == []
    [warning] = Comparison([far, near, exact]).warnings
    assert warning.startswith("ND and SD disagree")
    [warning] = Comparison([row("ND", -9, -9, -9), exact]).warnings
    assert "so ND probably needs more particles" in warning
    named = Row("a\ab", "a\ab", 10, [0, -math.inf], pooled_log_z([0], [None]), 1.0, {"seed": 1})
    assert r"warning: a\x07b: every particle died" in repr(Comparison([named]))


def test_a_steady_but_far_lower_variant_is_the_one_blamed():
    low = Row("NP", "m", 10, [-900.0, -901.0], Estimate(-900.4, 0.5), 1.0, {})
    high = Row("AP", "m", 10, [-100.0, -104.0], Estimate(-100.7, 1.0), 1.0, {})
    assert "so NP probably needs more particles" in Comparison([low, high]).warnings[0]
