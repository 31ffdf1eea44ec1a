"""Large programs work in the memory that they need, and impossible ones are refused."""

import resource
import subprocess
import sys

import pytest

import corepl
from corepl.specialise import evaluator

import one_pass

ADDRESS_SPACE = 2_000 << 20
RUNS = """external which : Int
external n : Int
mexpr
recursive let deep = lam n. if eqi n 0 then [] else cons n (deep (subi n 1)) in
recursive let grow = lam n. lam xs. if eqi n 0 then xs else grow (subi n 1) (snoc xs [n]) in
recursive let churn = lam n. lam xs.
  if eqi n 0 then head xs else churn (subi n 1) (map (addi 1) (reverse xs)) in
recursive let filter = lam steps. lam x.
  if eqi steps n then steps else
  let y = assume (Laplace (mulf 0.5 x) 1.0) in
  observe 0.0 (Gaussian y 2.0); resample; filter (addi steps 1) y in
recursive let hoard = lam xs. if null xs then 0 else hoard (cons (make 1000 (length xs)) xs) in
switch which
case 0 then length (deep n)
case 1 then length (grow n [])
case 2 then churn n (make 1250 0)
case 3 then filter 0 0.0
case 4 then hoard [[n]]
end"""
CONFINED = """
import sys, corepl
model = corepl.compile_source(sys.argv[1], method="smc-bpf")
for which in range(5):
    try:
        print(*set(model.run(2, threads=2, data={"which": which, "n": 10**6}).samples))
    except corepl.CoreplError as error:
        print(error.place.line, *error.message.split())
try:
    model.run(10**8, data={"which": 3, "n": 1})
except corepl.CoreplError as error:
    print(error.message)
"""


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_million_steps_under_a_memory_limit():
    """The third case allocates ten gigabytes or more over its life."""
    command = [sys.executable, "-c", CONFINED, RUNS]
    done = subprocess.run(command, preexec_fn=confine, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    *answers, hoarding, crowd = done.stdout.splitlines()
    assert answers == ["1000000"] * 4
    assert hoarding.startswith("12 out of memory")
    assert crowd.startswith("100,000,000 particles need")


def test_a_long_run_of_lets():
    lets = "".join(f"let x{i + 1} = addi (muli x{i} 3) {i} in\n" for i in range(10_000))
    model = one_pass.compile_source(f"external x0 : Int\nmexpr\n{lets}x10000")
    expected = 5
    for i in range(10_000):
        expected = (3 * expected + i + 2**63) % 2**64 - 2**63
    assert model.run(1, data={"x0": 5}).samples.tolist() == [expected]


@pytest.mark.parametrize(("depth", "leaf"), [(5_000, "2"), (1_200, "k")])
def test_a_deep_literal_tree(depth, leaf):
    text = f"""type Tree
        con Leaf : Int -> Tree
        con Fork : (Tree, Tree) -> Tree
        external k : Int
        recursive let total = lam tree.
          match tree with Fork (a, b) then addi (total a) (total b) else match tree with Leaf n in n
        end
        mexpr total ({f"Fork (Leaf {leaf}, " * depth}Leaf {leaf}{")" * depth})"""
    assert one_pass.compile_source(text).run(1, data={"k": 2}).samples.tolist() == [2 * depth + 2]


@pytest.mark.parametrize("first", ["1.0", "assume (Uniform 0.0 1.0)"])
def test_a_record_that_doubles_is_refused(first):
    lets = "".join(f"let x{i + 1} = (x{i}, x{i}) in\n" for i in range(40))
    with pytest.raises(corepl.CoreplError, match="20,000") as caught:
        corepl.compile_source(f"mexpr let x0 = {first} in\n{lets}x40")
    assert caught.value.place is not None


def test_code_that_doubles_is_refused(monkeypatch):
    monkeypatch.setattr(evaluator, "MOST_STEPS", 20_000)
    text = f"mexpr let twice = lam f. lam x. f (f x) in {'twice (' * 40}sin{')' * 40} 1.0"
    with pytest.raises(corepl.CoreplError, match="too large") as caught:
        corepl.compile_source(text)
    assert caught.value.place.line == 1


def test_a_type_that_grows_in_a_recursion_is_refused_at_its_line():
    text = """external k : Int
        mexpr recursive let nest : all a. Int -> a -> Int = lam n. lam x.
          if eqi n 0 then 0 else nest (subi n 1) (x, x)
        in nest k 1"""
    with pytest.raises(corepl.CoreplError, match="two different types") as caught:
        corepl.compile_source(text)
    assert caught.value.place.line == 3
