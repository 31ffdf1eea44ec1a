"""Summaries, files and warnings, against NumPy on the same samples or against known answers."""

import csv
import json
import math

import numpy as np
import pytest
from scipy import signal, special

import corepl
from corepl import Variant
from corepl.options import RunSettings
from corepl.results import chains, evidence, moments, trees
from corepl.results.quantiles import quantiles
from corepl.runtime.image import History, Image, RawRun

import one_pass

MIXED = """
include "phylo/tree.mc"
include "matrix.mc"
type Shape
con Dot : () -> Shape
con Circle : {radius : Float} -> Shape
mexpr
let x = assume (Gaussian 0.0 1.0) in
let n = assume (UniformDiscrete 0 2) in
weight (if x < -1.0 then negf inf else x);
let leaf = lam name. Leaf {name = name, age = 0.0} in
let pair = lam a. lam b. Node {age = 1.0, children = [leaf a, leaf b]} in
{x = x, n = n, high = x > 0.5, both = (x, n), fixed = [x, 2.0 * x], ragged = create n (lam. x),
 grid = matrixCreate [2, 2] [x, 1.0, 2.0, 3.0], word = if n == 0 then "=1+1" else "a,b",
 shape = if n == 0 then Dot () else Circle {radius = x}, maybe = if n == 1 then Some x else None (),
 tree = Node {age = 2.0 + int2float n, children =
   if n == 0 then [pair "a" "c", leaf "b b"] else [leaf "c", pair "b b" "a"]}}
"""


@pytest.fixture(scope="module")
def mixed():
    return one_pass.compile_source(MIXED, delay="none", prune="off")


@pytest.fixture(scope="module", params=[1, 3])
def result(request, mixed):
    return mixed.run(2000, seed=1, runs=request.param)


def test_samples_keep_the_shape_of_the_result(result):
    samples = result.samples
    x, n = samples["x"], samples["n"]
    assert len(samples) == len(result.log_weights) < 2000 * len(result.runs)
    assert x.min() >= -1
    assert np.allclose(result.log_weights, x - special.logsumexp(x))
    assert np.array_equal(samples["high"], x > 0.5)
    assert np.array_equal(samples["fixed"], np.column_stack((x, 2 * x)))
    assert samples["grid"][7].tolist() == [[x[7], 1], [2, 3]]
    assert list(samples["ragged"]) == [[a] * count for a, count in zip(x, n, strict=True)]
    assert samples["shape"][n == 0][0] == Variant("Dot")
    assert samples["maybe"][n == 1][0] == Variant("Some", x[n == 1][0])


def test_the_summary_is_that_of_the_weighted_samples(result):
    x, n, weights = result.samples["x"], result.samples["n"], result.weights
    summary = result.summary()
    columns = {"x": x, "high": x > 0.5, "both.1": n, "fixed[1]": 2 * x, "grid[0][0]": x}
    for path, values in {**columns, "tree.age": 2 + n}.items():
        mean = np.average(values, weights=weights)
        assert summary[path]["mean"] == pytest.approx(mean)
        assert summary[path]["sd"] ** 2 == pytest.approx(
            np.average((values - mean) ** 2, 0, weights)
        )
    assert summary["x"]["95%"] == np.quantile(x, 0.95, weights=weights, method="inverted_cdf")
    for path, has in {"ragged[1]": n == 2, "shape.Circle.radius": n > 0, "maybe": n == 1}.items():
        assert summary[path]["mean"] == pytest.approx(np.average(x[has], weights=weights[has]))
        assert summary[path]["present"] == pytest.approx(weights[has].sum())
    share = weights[n == 0].sum()
    assert result.frequencies()["word"] == pytest.approx({"=1+1": share, "a,b": 1 - share})
    assert result.frequencies()["n"]["0"] == pytest.approx(share)
    sizes, last = result.effective_sizes, weights[n == 2]
    for key in "x", "n = 0", "word = a,b", "shape = Dot", "clade {a, c} of tree":
        assert sizes[key] == pytest.approx(1 / np.square(weights).sum())
    assert sizes["ragged[1]"] == pytest.approx(last.sum() ** 2 / np.square(last).sum())
    assert (summary["x"]["ess"], result.ess) == (sizes["x"], min(sizes.values()))

    tree = result.trees["tree"]
    assert [clade.tips for clade in tree.clades] == [("a", "b b", "c"), ("a", "b b"), ("a", "c")]
    age = summary["tree.age"]["mean"]
    assert tree.consensus == f"((a:1,'b b':1){1 - share:.2f}:{age - 1:.6g},c:{age:.6g})1.00;"


def test_sample_files(result, tmp_path):
    x, n = result.samples["x"], result.samples["n"]
    result.save(tmp_path / "s.csv")
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    assert [float(row["x"]) for row in rows] == x.tolist()
    assert [float(row["log_weight"]) for row in rows] == result.log_weights.tolist()
    first = rows[int(np.argmin(n))]
    assert (first["word"], first["ragged[0]"], first["maybe"]) == ("'=1+1", "", "")
    assert first["tree"] == "((a:1,c:1):1,'b b':2);"

    result.save_consensus(tmp_path / "t.nwk")
    assert (tmp_path / "t.nwk").read_text() == result.trees["tree"].consensus + "\n"

    result.save(tmp_path / "s.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "s.jsonl").read_text().splitlines()]
    assert lines[-1]["run"] == len(result.runs) - 1
    index = int(np.argmax(n == 1))
    value = lines[index]["result"]
    assert (value["maybe"], value["shape"]) == (x[index], {"Circle": {"radius": x[index]}})


@pytest.mark.filterwarnings("ignore")
def test_arviz_opens_the_netcdf_file(mixed, tmp_path):
    import arviz

    result = mixed.run(2000, seed=2, runs=2)
    result.save(tmp_path / "s.nc")
    posterior = arviz.from_netcdf(tmp_path / "s.nc").posterior
    assert posterior["grid"].shape == (2, max(result.pool.counts), 2, 2)
    assert np.array_equal(posterior["x"], result.to_arviz().posterior["x"])
    wanted = result.summary()["x"]
    error = wanted["sd"] / math.sqrt(posterior["x"].size)
    assert float(posterior["x"].mean()) == pytest.approx(wanted["mean"], abs=4 * error)


def test_the_plot_has_a_panel_for_each_part(mixed, tmp_path):
    figure = mixed.run(200, seed=1).plot(tmp_path / "p.svg")
    assert "consensus of tree, with support" in [axes.get_title("left") for axes in figure.axes]
    assert (tmp_path / "p.svg").read_text().startswith("<?xml")


@pytest.mark.parametrize("spread", [0.0, 1.0, 2000.0])
def test_moments_over_many_blocks(spread):
    rng = np.random.default_rng(1)
    values = 1e9 + rng.normal(size=4 * moments.BLOCK + 17)
    logs = -1e5 - spread * (values - 1e9 - 1) ** 2
    weights = np.exp(logs - logs.max())
    dead = np.arange(len(logs)) % (2.2 * moments.BLOCK) < 1.2 * moments.BLOCK
    logs[dead], weights[dead] = -np.inf, 0
    words = np.where(dead, np.nan, values).view(np.int64)[:, None]
    found = moments.moments_by_path([{"kind": "float", "words": 1}], 0, logs, words)["result"]
    mean = np.average(values - 1e9, weights=weights)
    assert found.mean - 1e9 == pytest.approx(mean, abs=1e-6)
    assert found.variance == pytest.approx(np.average((values - 1e9 - mean) ** 2, 0, weights), 1e-5)


@pytest.mark.parametrize("power", [0, 1, 20])
@pytest.mark.parametrize("whole", [False, True])
def test_quantiles_of_many_samples_are_exact(power, whole):
    rng = np.random.default_rng(2)
    values = rng.poisson(3, 100_001) if whole else rng.normal(size=100_001)
    weights, levels = rng.exponential(size=100_001) ** power, [0.001, 0.05, 0.5, 0.95]
    wanted = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    assert quantiles(values, weights, levels) == wanted.tolist()


@pytest.mark.parametrize("kind", ["narrow", "shifted", "heavy tails", "counts", "flags"])
def test_r_hat_is_that_of_arviz(kind):
    import arviz

    random = np.random.default_rng(1)
    draws, odd = random.normal(size=(4, 1001)), np.array([[1], [0], [0], [0]])
    draws = {
        "narrow": draws * 0.1**odd,
        "shifted": draws + odd,
        "heavy tails": random.standard_cauchy(draws.shape) + 5 * odd,
        "counts": random.poisson(2 + 3 * odd, draws.shape),
        "flags": (draws > 2 * odd).astype(int),
    }[kind]
    r_hat = chains.r_hat(draws)
    assert r_hat > 1.05 and r_hat == pytest.approx(float(arviz.rhat(draws)), abs=1e-3)


def test_arviz_gives_the_mean_of_a_bool():
    import arviz

    result = one_pass.compile_source("mexpr assume (Bernoulli 0.3)").run(1000, runs=2, seed=1)
    data = result.to_arviz()
    assert data.posterior["result"].dtype.kind == "i"
    assert float(arviz.summary(data)["mean"]["result"]) == pytest.approx(0.3, abs=0.05)


def test_r_hat_and_ess_of_autoregressive_chains():
    noise = np.random.default_rng(3).normal(size=(4, 50_000))
    draws = signal.lfilter([1], [1, -0.8], noise)
    ess = chains_result(draws).ess
    assert chains.r_hat(draws) == pytest.approx(1, abs=0.002)
    assert ess == pytest.approx(draws.size * 0.2 / 1.8, rel=0.1)
    draws[0] += 2 * draws.std()
    assert chains.r_hat(draws) > 1.3
    assert math.isnan(chains.r_hat(np.ones((2, 10))))


def test_runs_are_pooled_by_the_mean_of_z():
    zs = np.array([1.0, 2.0, 0.0, 5.0])
    pooled = evidence.pooled_log_z(
        [-1000 + math.log(z) if z else -math.inf for z in zs], [None] * 4
    )
    assert pooled == pytest.approx((-1000 + math.log(2), zs.std(ddof=1) / 2 / zs.mean()))


def test_a_clade_of_one_half_stays_out_of_the_consensus():
    def tree(*names):
        a, b, c = (Variant("Leaf", {"name": name, "age": 0.0}) for name in names)
        pair = Variant("Node", {"age": 1.0, "children": [a, b]})
        return Variant("Node", {"age": 2.0, "children": [pair, c]})

    found = trees.summarise([(tree("a", "b", "it's"), 0.5), (tree("a", "it's", "b"), 0.5)])
    assert found.consensus == "(a:2,b:2,'it''s':2)1.00;"


def test_warnings_name_the_line_and_a_remedy(tmp_path):
    model = corepl.compile_source(
        """external noise : Float external top : Float mexpr
        let x = assume (Uniform 0.0 1.0) in
        observe 0.5 (Gaussian x 1.0); resample;
        observe 0.5 (Gaussian (x + assume (Uniform 0.0 0.01)) noise); resample;
        observe 0.5 (Uniform 0.0 (top + assume (Uniform 0.0 0.1))); resample;
        x""",
        method="smc-bpf",
    )

    def run(noise, top):
        return model.run(1000, seed=1, data={"noise": noise, "top": top})

    assert run(1.0, 1.0).warnings == []
    [collapse] = run(1e-3, 1.0).warnings
    assert collapse.startswith("<model>:4:")
    assert "checkpoint 2 of 3" in collapse
    assert "Leave out -m" in collapse
    dead = run(1.0, 0.1)
    assert dead.warnings[0].startswith("<model>:5:")
    assert "step 3" in dead.warnings[0]
    assert (dead.log_z, len(dead.samples), dead.summary()) == (-math.inf, 0, {})
    assert dead.to_json()["log_z"] is None
    with pytest.raises(corepl.CoreplError, match="no tree was sampled"):
        dead.save_consensus(tmp_path / "t.nwk")


def chains_result(draws):
    """A result as an MCMC method gives it, with a row of `draws` for each chain."""
    image = Image(b"", "", "mcmc-lightweight", [{"kind": "float", "words": 1}], 0, {}, {}, [], {})
    length, history = draws.shape[1], History(*[np.zeros(0)] * 4)
    runs = [
        RawRun(None, length, np.zeros(length), words, history, None, None, {"acceptance": 0.25})
        for words in draws.view(np.int64)[:, :, None]
    ]
    return corepl.Result(image, RunSettings(length, 1, 1), runs, {"inference": 1.0})


def test_chains_are_pooled_equally_and_checked_for_agreement():
    draws = np.random.default_rng(4).normal(size=(2, 1000))
    mixed = chains_result(draws)
    answer = mixed.to_json()
    assert (answer["log_z"], answer["warnings"]) == (None, [])
    assert answer["summary"]["result"]["mean"] == pytest.approx(draws.mean())
    assert str(mixed).splitlines()[-2].split()[-2:] == ["R-hat", "ESS"]
    assert np.array_equal(mixed.to_arviz().posterior["result"], draws)
    assert "the chains disagree" in chains_result(draws + [[0], [1]]).warnings[0]


def test_a_chain_that_never_started_does_not_spoil_the_others():
    draws = np.random.default_rng(5).normal(size=(3, 1000))
    whole = chains_result(draws)
    whole.runs[1].log_z, whole.runs[1].ess = -math.inf, 0.0
    whole.runs[1].log_weights.fill(-math.inf)
    result = corepl.Result(whole.image, RunSettings(1000, 1, 1), whole.runs, whole.seconds)
    assert result.log_z is None
    assert result.summary()["result"] == pytest.approx(
        chains_result(draws[::2]).summary()["result"]
    )
    assert result.weights.sum() == pytest.approx(1)
    assert "died in 1 of 3 runs" in result.warnings[0]
    assert np.array_equal(result.to_arviz().posterior["result"], draws[::2])


def test_parts_stay_apart_and_text_stays_text(tmp_path):
    model = one_pass.compile_source(
        """external name : String mexpr
        let x = assume (Uniform 0.0 1.0) in
        weight (if x < 0.5 then -2000.0 else 0.0);
        {result = {x = 5.0}, x = 1.0, name = name, rare = if x < 0.5 then Some x else None ()}"""
    )
    result = model.run(400, seed=1, runs=2, data={"name": ' =a\r@b;-c"\x1b'})
    summary = result.summary()
    assert (summary["result.x"]["mean"], summary["x"]["mean"]) == (5, 1)
    [rare] = [part for part in result.pool.parts() if part.path == "rare" and part.is_number]
    assert result.quantiles(rare, [0.5])["50%"] == pytest.approx(0.25, abs=0.05)
    with pytest.raises(ValueError, match="from 0 to 1"):
        result.summary([5, 95])
    assert str(result).replace("\n", "").isprintable()
    result.save(tmp_path / "s.csv")
    with open(tmp_path / "s.csv", newline="") as file:
        assert {row["name"] for row in csv.DictReader(file)} == {"' =a\r'@b;'-c\"\x1b"}


def test_chains_that_keep_to_different_trees_are_reported():
    model = corepl.compile_source(
        """include "phylo/tree.mc" external barrier : Float mexpr
        let x = assume (Gaussian 0.0 1.0) in
        observe (absf x) (Gaussian 1.0 barrier);
        let tips = map (lam name. Leaf {name = name, age = 0.0}) in
        let pair = Node {age = 1.0, children = tips ["a", if x < 0.0 then "b" else "c"]} in
        Node {age = 2.0, children = cons pair (tips [if x < 0.0 then "c" else "b"])}""",
        method="mcmc-lightweight",
    )

    def warnings(barrier, runs):
        return model.run(2000, seed=1, runs=runs, data={"barrier": barrier}).warnings

    assert warnings(1.0, 8) == []
    assert "support 1.00 in one and 0.00 in another" in warnings(1e-6, 8)[-1]
    assert "--runs 4" in warnings(1.0, 1)[0]


@pytest.mark.parametrize(
    ("step", "result", "remedy"),
    [
        ("1.0", "last path", None),
        ("1.0", "path", "more particles."),
        ("assume (Uniform 0.5 1.5)", "last path", "Leave out -m"),
    ],
)
def test_losing_the_first_particles_matters_only_to_paths_and_parameters(step, result, remedy):
    model = corepl.compile_source(
        f"""mexpr let step = {step} in
        let path = (mapAccumL (lam x. lam y.
          observe y (Gaussian x 3.0); resample;
          (assume (Gaussian x step), x)) (assume (Gaussian 0.0 1.0)) (make 2000 0.0)).1 in
        {result}""",
        method="smc-bpf",
        delay="none",
    )
    warnings = model.run(300, seed=1).warnings
    assert len(warnings) == bool(remedy)
    assert all("descend from" in warning and remedy in warning for warning in warnings)
