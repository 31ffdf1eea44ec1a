"""Fuzzes the parser, the checker and the printer: any text gives a program or a located error.

pip install atheris
python tests/fuzz/frontend.py -max_total_time=600 -max_len=600
"""

import sys

import atheris

with atheris.instrument_imports(include=["corepl"]):
    from corepl import frontend
    from corepl.core.notation import KEYWORDS, PRECEDENCE
    from corepl.core.pretty import pretty
    from corepl.errors import CompileError, Source

WORDS = [
    *sorted(KEYWORDS - {"include"}),
    *PRECEDENCE,
    *"( ) [ ] { } , ; : = . | & ! -> () x y f a .a .0 0 -1 1.5 'c' T A Int Float Unknown".split(),
    *"Some None Gaussian Bernoulli assume observe cancel weight resample infer BPF".split(),
    *"prune pruned map ref modref addi length".split(),
    '"ab"',
]
# Whole forms, whose holes later bytes fill, reach the checker far more often than words do.
FORMS = {
    "E": [
        *"x y f 1 2.5 true 'c' () [] never resample addi length ref".split(),
        *["(E E)", "(E E E)", "(lam x. E)", "(lam y : T. E)", "(let x = E in E)", "(E; E)"],
        *["(let f : all a. T = E in E)", "(recursive let f = lam x. E let y = lam. E in E)"],
        *["(if E then E else E)", "(match E with P then E else E)", "(match E with P in E)"],
        *["switch E case P then E case P then E end", "[E, E]", "(E, E)", "{a = E, b = E}"],
        *["{E with a = E}", "(E).a", "(E).0", "(Some E)", "(None E)", "(A E)", '"ab"', "(-E)"],
        *["(type U a in con A : all a. T -> U a in E)", "(external y : T in E)", "(!E)"],
        *["(assume E)", "(observe E E)", "(cancel (observe E E))", "(Gaussian E E)", "(prune E)"],
        *["(infer (BPF {particles = E}) E)", "(utest E with E in E)", "(logObserve E E)"],
        *[f"(E {operator} E)" for operator in PRECEDENCE],
    ],
    "P": [
        *"_ x y 1 true 'c' () []".split(),
        *["(P, P)", "{a = P}", "(Some P)", "(A P)", "[P]", "([P] ++ f ++ [P])", '"ab"'],
        *["(P | P)", "(P & P)", "!P"],
    ],
    "T": "Int,Float,a,Unknown,(),[T],(T -> T),{a : T},(Option T),(U T),(Ref T)".split(","),
}


def grown(data: bytes) -> str:
    choices = iter(data)

    def grow(kind: str) -> str:
        form = FORMS[kind][next(choices, 0) % len(FORMS[kind])]
        return "".join(
            grow(letter) if letter in FORMS and not form[at - 1 : at].isalpha() else letter
            for at, letter in enumerate(form)
        )

    return f"mexpr lam x. lam y. lam f. {grow('E')}"


def text_of(data: bytes) -> str:
    mode, rest = data[:1], data[1:]
    if mode < b"\x40":
        return rest.decode(errors="replace")
    if mode < b"\x80":
        return " ".join(WORDS[byte % len(WORDS)] for byte in rest)
    return grown(rest)


def try_one(data: bytes) -> None:
    text = text_of(data)
    try:
        program = frontend.load(Source("fuzzed.mc", text), test=True).program
    except CompileError as error:
        assert error.place is not None, text
        return
    printed = pretty(program)
    try:
        frontend.load(Source("printed.mc", printed))
    except CompileError as error:
        # Core has lost the annotations, so only its syntax and names are sure to be right.
        assert "found `" not in error.message, (text, printed)
        assert not error.message.startswith("unknown"), (text, printed)


if __name__ == "__main__":
    sys.setrecursionlimit(20_000)
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()
