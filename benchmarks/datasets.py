"""The benchmarks' data, as JSON values: read from the examples, or simulated from a fixed seed."""

import ast
import re
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
SEED = 1


def _definitions(name: str) -> dict[str, str]:
    text = re.sub(r"--.*", "", (EXAMPLES / "data" / f"{name}.mc").read_text("utf-8"))
    return dict(re.findall(r"^let (\w+)[^=]*=(.*?)(?=^let |\Z)", text, re.DOTALL | re.MULTILINE))


def example(name: str) -> dict:
    """The constants in a file of `examples/data`."""
    return {key: ast.literal_eval(text.strip()) for key, text in _definitions(name).items()}


def radiation() -> dict:
    """The example's tree, in the form of the library's `Tree`."""
    texts = _definitions("radiation")
    tree = texts.pop("radiation")
    for ours, json in (
        (r"Species\s+\(\)", '{"Leaf": {"age": 0.0}}'),
        (r"\]\}", "]}}"),
        (r"Split\s+\{age\s+=", '{"Node": {"age":'),
        (r"daughters\s+=", '"children":'),
    ):
        tree = re.sub(ours, json, tree)
    return {"tree": ast.literal_eval(tree.strip())} | {k: float(v) for k, v in texts.items()}


def trials(count: int) -> dict:
    random, groups = np.random.default_rng(SEED), 6
    intercepts = random.normal(0.3, 0.4, groups)
    group, dose = random.integers(groups, size=count), random.normal(size=count)
    cured = random.logistic(size=count) < intercepts[group] + 0.8 * dose
    columns = {"group": group.tolist(), "dose": dose.tolist(), "cured": cured.tolist()}
    return {"groups": groups, "trials": columns}


def clusters(count: int) -> dict:
    random = np.random.default_rng(SEED)
    means = random.choice([-3.0, 0.0, 3.0], count, p=[0.3, 0.5, 0.2])
    return {"points": random.normal(means).tolist()}


def bearings(steps: int) -> dict:
    random = np.random.default_rng(SEED)
    velocities = [0.2, 0.1] + random.normal(0, 0.01, (steps, 2)).cumsum(0)
    x, y = ([20, 0] + velocities.cumsum(0)).T
    return {"bearings": random.normal(np.arctan2(y, x), 0.05).tolist()}


def _yule_tree(random: np.random.Generator, tips: int, birth: float) -> dict:
    forest, age = [{"Leaf": {"name": f"t{i}", "age": 0.0}} for i in range(tips)], 0.0
    while len(forest) > 1:
        age += random.exponential(1 / (birth * len(forest)))
        children = [forest.pop(random.integers(len(forest))) for _ in range(2)]
        forest.append({"Node": {"age": age, "children": children}})
    return forest[0]


def dated_tree(tips: int) -> dict:
    return {"tree": _yule_tree(np.random.default_rng(SEED), tips, 0.15)}


def proteins(sites: int) -> dict:
    """Eight sequences, and the made-up reversible model under which they evolved."""
    from scipy.linalg import expm

    random = np.random.default_rng(SEED)
    frequencies = random.dirichlet(np.full(20, 10.0))
    exchange = np.triu(random.exponential(size=(20, 20)), 1)
    rates = (exchange + exchange.T) * frequencies
    leaving = rates.sum(1)
    rates = (rates - np.diag(leaving)) / (frequencies @ leaving)

    def evolve(node: dict, residues: np.ndarray) -> list[list[int]]:
        found = []
        for child in node.get("children", ()):
            (child,) = child.values()
            rows = expm(rates * (node["age"] - child["age"]))[residues]
            found += evolve(child, random.multinomial(1, rows).argmax(1))
        return found or [residues.tolist()]

    root = _yule_tree(random, 8, 2.5)["Node"]
    sequences = evolve(root, random.choice(20, sites, p=frequencies))
    return {"frequencies": frequencies.tolist(), "rates": rates.tolist(), "proteins": sequences}
