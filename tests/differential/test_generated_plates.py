"""However a loop over sites is written, log Z is exact, plates stay whole and equal sites merge.

COREPL_LONG_TESTS and COREPL_FIRST_TEST work as in `test_generated.py`.
"""

import os

import pytest

from corepl import frontend
from corepl.core.builder import Builder
from corepl.core.ir import Const, Var
from corepl.errors import Source
from corepl.options import CompileOptions

import one_pass
from oracle import plates

LONG = int(os.environ.get("COREPL_LONG_TESTS", "0"))
FIRST = int(os.environ.get("COREPL_FIRST_TEST", "0"))
QUICK = 12


def strictly_compiled(text, **options):
    """The library's ways to fall back on single sites are made to fail."""
    loaded = frontend.load(Source("generated.mc", text))
    sound = loaded.program.library

    def library(name):
        if not name.file.startswith("internal/prune/"):
            return sound(name)
        if name.name in ("_split", "rootWith", "unmerge"):
            return function(1, lambda code, _: code.op("fail", Const(f"{name.name} was called")))
        return function(2, merged_count) if name.name == "columnCount" else sound(name)

    def function(count, body):
        params = [Var() for _ in range(count)]
        return Builder(None).block([], lambda c: c.function(params, lambda c: body(c, *params)))

    def merged_count(code, patterns, _):
        count = code.op("length", code.op("project", patterns, attr="firsts"))
        none = code.op("eqi", count, Const(0))
        return code.branch(none, lambda c: c.op("fail", Const("no sites merge")), lambda _: count)

    loaded.program.library = library
    return one_pass.build(loaded, CompileOptions(**options))


@pytest.mark.parametrize("number", range(FIRST, FIRST + (LONG or QUICK)))
def test_a_generated_plate(number):
    example = plates.example(number)
    try:
        model = strictly_compiled(example.text)
        data = {name: example.data[name] for name in model.externals}
        assert model.run(3, seed=1, data=data).log_z == pytest.approx(example.log_z, abs=1e-9)
    except Exception as failure:
        failure.add_note(f"{example.choices}\n{example.text}")
        raise
