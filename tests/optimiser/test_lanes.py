"""Particles in vector lanes compute what they would alone, on every kind of processor."""

import math
import platform
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import corepl
from corepl import compiler, linking
from corepl.errors import ModelFault
from corepl.runtime import jit

import one_pass

MODEL = Path(__file__).with_name("lanes.mc")
SCALE = np.linspace(0.5, 5.0, 10)
PLAIN = {"delay": "none", "prune": "off"}
TARGETS = {"x86-64": "", "x86-64-v3": "avx2", "x86-64-v4": "avx512dq"}


def in_lanes(path, **options):
    return "<8 x i64>" in corepl.emit(path, "llvm", **PLAIN | options)


def collatz(n):
    return 0 if n == 1 else collatz(n // 2) + 1 if n % 2 == 0 else collatz(3 * n + 1) + 2


def check_against_python(model):
    found = model.run(1003, seed=1, resample_frac=1.0, data={"scale": SCALE}).samples
    x, k = found["x"], found["k"]
    assert len(set(k)) == 10
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found["exponential"], np.exp(x * 10), rtol=5e-16, atol=5e-324)
        tiny = np.abs(x) * np.array([10.0 ** (-35 * int(i)) for i in k])
        np.testing.assert_allclose(found["logarithm"], np.log(tiny), rtol=5e-16)
    expected = {
        "whole": [math.floor(a * 100.0 ** (int(b) - 1)) for a, b in zip(x, k, strict=True)],
        "back": [float(int(i) * 1000000000000000001) for i in k],
        "quotient": [100 // i if i else -1 for i in k],
        "steps": [collatz(i + 1) for i in k],
        "fibonacci": np.array([0, 1, 1, 2, 3, 5, 8, 13, 21, 34])[k],
        "area": np.where(k < 3, 0, np.where(k < 6, x * x, k * x)),
        "zeros": [sum(i * j % 10 == 0 for i in range(20)) for j in k],
        "picked": np.where(x > 0, x * SCALE[k], x + SCALE[k]),
        "partial": [sum(a * SCALE[:b]) for a, b in zip(x, k, strict=True)],
    }
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values, name)
    assert [list(row) for row in found["ramp"]] == [
        [a + i for i in range(b)] for a, b in zip(x, k, strict=True)
    ]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the targets are x86's")
@pytest.mark.parametrize("target", TARGETS)
def test_each_target(target, monkeypatch):
    runs_here = not TARGETS[target] or f"+{TARGETS[target]}" in jit.host_cpu()
    compiled = []

    def for_target(lowered, cpu):
        compiled.extend(text for text, _ in lowered.pieces if ".lanes(" in text)
        return linking.link(lowered, f"{target}:")

    monkeypatch.setattr(compiler, "link", for_target)
    model = corepl.compile_source(
        f"-- for {target}\n{MODEL.read_text()}", method="smc-bpf", **PLAIN
    )
    assert len(compiled) == 1
    if runs_here:
        check_against_python(model)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("observe 1.0 (Gaussian x 1.0); resample; assume (Gaussian x 1.0)", True),
        ("(if x > 0.0 then resample else ()); assume (Gaussian x 1.0)", False),
        ("let xs = create 100 (lam. assume (Gaussian x 1.0)) in resample; get xs 3", False),
        ("print (float2string x); x", False),
    ],
)
def test_which_models_run_in_lanes(write, body, expected):
    path = write("model.mc", f"mexpr let x = assume (Gaussian 0.0 1.0) in {body}")
    assert in_lanes(path, method="smc-bpf") == expected


FAULTS = """external which : Int
external forgiven : Bool
external xs : [Int]
mexpr
let x = assume (Gaussian 0.0 1.0) in
if x < 1.0 then 0 else
(if forgiven then weight (negf inf) else ());
switch which
case 0 then get xs (floorfi x)
case 1 then get xs 7
case 2 then 1 / floorfi (1.0 / x - 0.0)
case 3 then weight (log (negf x)); 0
case 4 then error "too large"
case _ then recursive let spin = lam n. if forgiven then spin (n + 1) else never in spin 0
end
"""


@pytest.mark.parametrize("which", range(6))
def test_only_living_lanes_have_faults(write, which):
    path = write("faults.mc", FAULTS)
    model, data = corepl.compile(path, method="is-lw", **PLAIN), {"which": which, "xs": [1]}
    with pytest.raises(ModelFault) as fault:
        model.run(1000, seed=1, data=data | {"forgiven": False})
    assert fault.value.place.line == 9 + which
    count, survival = 20_000, stats.norm.cdf(1.0)
    z = math.exp(model.run(count, seed=1, data=data | {"forgiven": True}).log_z)
    assert abs(z - survival) < 4 * math.sqrt(survival * (1 - survival) / count)
    assert which or in_lanes(path, method="is-lw")


def test_lanes_that_leave_a_loop_keep_the_sequence_they_made():
    source = """mexpr
    recursive let draw = lam tries.
      let v = create 40 (lam. assume (Gaussian 0.0 1.0)) in
      if get v 0 > 0.0 then v else draw (tries + 1)
    in get (draw 0) 0"""
    assert min(one_pass.compile_source(source, **PLAIN).run(500, seed=1).samples) > 0


def test_a_shared_variant_outlasts_the_first_lane():
    source = """type Turn
    con Count : Int -> Turn
    con Noise : Float -> Turn
    mexpr
    recursive let go = lam turn. lam n. lam total.
      let total = match turn with Count k then total + k else total in
      let x = assume (Gaussian 0.0 1.0) in
      let next = if modi n 2 == 0 then Noise x else Count (n + 1) in
      let last = match turn with Noise y then y else 0.0 in
      if x + last > 1.0 then total - n / 2 * (n / 2 + 1) else go next (n + 1) total
    in go (Count 0) 0 0"""
    assert set(one_pass.compile_source(source, **PLAIN).run(500, seed=1).samples) == {0}


@pytest.mark.parametrize(
    "kill",
    ["(if k == 0 then weight (log 0.0) else ())", "weight (log (int2float (mini k 1)))"],
)
def test_nothing_is_read_for_lanes_that_are_all_dead(kill):
    source = f"""include "int.mc"
    mexpr
    let rows = create 30 (lam i. make (20 + i) 1.0) in
    let k = assume (Poisson 0.2) in
    let noise = create (20 + 3 * assume (Poisson 1.0)) (lam. assume (Uniform 1.0 2.0)) in
    {kill};
    get (head (create k (get rows))) 3 + get noise 1"""
    count, survival = 5000, 1 - math.exp(-0.2)
    z = math.exp(one_pass.compile_source(source, **PLAIN).run(count, seed=1, threads=1).log_z)
    assert abs(z - survival) < 4 * math.sqrt(survival * (1 - survival) / count)
