"""A model that goes wrong says where, and leaves Python usable."""

import math
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import corepl

import one_pass

MODEL = Path(__file__).with_name("faults.mc")
MESSAGES = {
    0: "index 3 is outside a sequence of length 3",
    1: "division",
    2: "division",
    3: "never|match",
    4: "my own 0",
    5: "NaN",
    6: "Gaussian",
    7: "recursion",
    8: "length -1",
    9: "empty|length 0",
    10: "x",
    11: "index",
    12: "infinite",
    13: "Gaussian",
    14: "outside the sequence",
    19: "needs a range",
}
OUT_OF_MEMORY, ENDLESS, ALL_DIE, SOUND = range(15, 19)


@pytest.fixture(scope="module")
def bootstrap():
    return corepl.compile(MODEL, method="smc-bpf")


@pytest.fixture(scope="module")
def alive():
    return corepl.compile(MODEL, method="smc-apf")


def run(model, which, share=1.0, dead=False, particles=20_000, threads=2):
    data = {"which": which, "share": share, "dead": dead, "three": [1, 2, 3]}
    return model.run(particles, seed=1, threads=threads, data=data)


def assert_marked(place, which):
    assert place.path == str(MODEL)
    assert place.text.endswith(f"-- {which}")


def assert_sound(result, share=1.0):
    assert result.log_z == pytest.approx(math.log((math.e - 1) * share), abs=0.03)
    assert set(result.samples) == {2}


@pytest.mark.parametrize("which", MESSAGES)
def test_a_fault_is_located_on_any_thread(bootstrap, which):
    for threads, share in ((1, 1.0), (3, 0.001)):
        with pytest.raises(corepl.CoreplError, match=MESSAGES[which]) as caught:
            run(bootstrap, which, share, threads=threads)
        assert_marked(caught.value.place, which)
    assert_sound(run(bootstrap, SOUND))


@pytest.mark.parametrize("which", [*MESSAGES, ENDLESS])
def test_a_particle_of_weight_zero_is_forgiven(bootstrap, alive, which):
    for model in (bootstrap, alive):
        assert_sound(run(model, which, share=0.1, dead=True), share=0.9)


def test_running_out_of_memory_is_located(bootstrap):
    with pytest.raises(corepl.CoreplError, match="out of memory") as caught:
        run(bootstrap, OUT_OF_MEMORY)
    assert_marked(caught.value.place, OUT_OF_MEMORY)


@pytest.mark.parametrize("particles", [1, 3000])
def test_the_line_where_all_particles_die_is_named(bootstrap, alive, particles):
    for model in (bootstrap, alive):
        result = run(model, ALL_DIE, particles=particles)
        assert result.log_z == -math.inf
        assert_marked(result.runs[0].died_at, ALL_DIE)
        assert str(result.runs[0].died_at) in " ".join(result.warnings)


def test_the_alive_filter_gives_up():
    text = "mexpr\nobserve true (Bernoulli (if assume (Bernoulli 5e-6) then 1.0 else 0.0));\n1"
    model = corepl.compile_source(text, method="smc-apf", delay="none", prune="off")
    with pytest.raises(corepl.CoreplError, match="gave up after 1,000,000 tries") as caught:
        model.run(16, seed=1)
    assert caught.value.place.line == 2


@pytest.mark.parametrize("threads", [1, 3])
def test_an_interrupt_stops_an_endless_run(bootstrap, alive, threads):
    for model in (bootstrap, alive):
        main = threading.main_thread().ident
        threading.Timer(0.2, signal.pthread_kill, (main, signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            run(model, ENDLESS, share=0.01, threads=threads)
        assert_sound(run(model, SOUND))


LONG_WITHOUT_RECURSION = """
include "common.mc"
external rows : [Float]
external rounds : Int
mexpr
let centre = assume (Cauchy 0.0 1.0) in
iter (lam row. observe row (Cauchy centre 1.0)) rows;
let cells = tensorCreateDense [4] (lam. centre) in
repeati (lam i. tensorLinearSetExn cells (i % 4) (sin (tensorLinearGetExn cells (i % 3)))) rounds;
tensorLinearGetExn cells 0
"""


@pytest.mark.parametrize("lanes", "01")
def test_an_interrupt_stops_loops_over_items(lanes, monkeypatch):
    monkeypatch.setenv("COREPL_LANES", lanes)
    model = one_pass.compile_source(LONG_WITHOUT_RECURSION)
    for rows, rounds in (10_000_000, 0), (1, 10**15):
        main = threading.main_thread().ident
        threading.Timer(0.5, signal.pthread_kill, (main, signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            model.run(1_000_000, data={"rows": np.zeros(rows), "rounds": rounds})
