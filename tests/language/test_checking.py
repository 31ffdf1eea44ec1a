"""`corepl check` reports every failed test and every bad file."""

import pickle

import pytest

import corepl

TESTS = """utest 1 with 1
utest [1 + 1] with [3]
utest 1.0 with 1.0 using neqf
utest (0.1 + 0.2, 0.5) with (0.3, 0.5)
utest "a " with "a"
utest 1 with 2 using eqi else lam. lam. "in my words"
mexpr iter (lam i. utest i with 0 in ()) [0, 1, 2];
"""
FAILURES = [
    "m.mc:2:1: this test failed: expected [3], found [2]",
    "m.mc:3:1: this test failed: the function after `using` rejects 1. with 1.",
    "m.mc:4:1: this test failed: expected (0.3, 0.5), found (0.30000000000000004, 0.5)",
    'm.mc:5:1: this test failed: expected "a", found "a "',
    "m.mc:6:1: this test failed: in my words",
    "m.mc:7:20: this test failed: expected 0, found 1",
]


def headings(text):
    return [line for line in text.splitlines() if not line.startswith(" ")]


@pytest.mark.parametrize(
    "ending, more", [("()", []), ("exit 0", []), ('error "late"', ["m.mc:8:1: late"])]
)
def test_every_failed_test_is_reported(ending, more, write, cli):
    outcome = cli("check", "--test", write("m.mc", TESTS + ending))
    assert (outcome.status, headings(outcome.err)) == (1, FAILURES + more)


def test_a_test_may_fail_in_the_model_of_an_infer(write):
    model = "lam. utest assume (Bernoulli 0.5) with true in ()"
    path = write("m.mc", f"mexpr infer (Importance {{particles = 100}}) ({model}); ()")
    with pytest.raises(corepl.ModelFault, match="expected true, found false") as caught:
        corepl.check(path, test=True)
    assert len(pickle.loads(pickle.dumps(caught.value)).faults) == 1


def test_every_file_is_checked(write, cli):
    texts = {"a.mc": "mexpr (", "b.mc": "mexpr exit 0", "c.mc": "mexpr x", "d.mc": "utest 1 with 1"}
    outcome = cli("check", "--test", "absent.mc", *(write(*file) for file in texts.items()))
    assert (outcome.status, outcome.out) == (1, "b.mc: exited with status 0\nd.mc: ok\n")
    assert [line.split(":")[0] for line in headings(outcome.err)] == ["absent.mc", "a.mc", "c.mc"]
