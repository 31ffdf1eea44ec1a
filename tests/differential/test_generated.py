"""Generated programs give what the reference evaluator says, however they are compiled.

COREPL_LONG_TESTS=N tries N programs of each kind instead of the usual few, and shrinks those that
fail. COREPL_FIRST_TEST is the number of the first.
"""

import os
import random

import pytest

from corepl import CoreplError

from comparison import CHECKS
from oracle import programs
from oracle.evaluator import Unsuitable
from variants import text_of, variant

LONG = int(os.environ.get("COREPL_LONG_TESTS", "0"))
FIRST = int(os.environ.get("COREPL_FIRST_TEST", "0"))
QUICK = 10


@pytest.mark.parametrize("kind", CHECKS)
@pytest.mark.parametrize("number", range(FIRST, FIRST + (LONG or QUICK)))
def test_a_generated_program(number, kind):
    program = programs.example(kind, number)
    way = variant(random.Random(f"{number} {kind}"), program)
    try:
        CHECKS[kind](program, way)
    except Unsuitable as reason:
        pytest.skip(str(reason))
    except Exception as failure:
        if LONG:
            program = smallest(kind, program, way, failure)
        failure.add_note(f"{way}\n{text_of(program, way)}")
        raise


def smallest(kind, program, way, failure):
    def fails_alike(candidate):
        try:
            CHECKS[kind](candidate, way)
        except Exception as other:
            same_message = not isinstance(other, CoreplError) or other.message == failure.message
            return type(other) is type(failure) and same_message
        return False

    return programs.shrink(program, fails_alike)
