"""Generated programs give what the reference evaluator says, however they are compiled.

COREPL_LONG_TESTS=N tries N fresh programs of each kind, instead of the usual few.
"""

import os
import random

import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st

from corepl import CoreplError

from comparison import CHECKS, variant
from oracle import strategies
from oracle.evaluator import Unsuitable
from oracle.terms import source

LONG = int(os.environ.get("COREPL_LONG_TESTS", "0"))
QUICK = {"deterministic": 8, "finite": 12, "pruned": 11, "continuous": 10}


def explained(kind, program, way, failure):
    def fails_alike(candidate):
        try:
            CHECKS[kind](candidate, way)
        except Exception as other:
            same_message = not isinstance(other, CoreplError) or other.message == failure.message
            return type(other) is type(failure) and same_message
        return False

    smallest = strategies.shrink(program, fails_alike) if LONG else program
    return f"{way}\n{source(strategies.complete(smallest))}"


@pytest.mark.parametrize("kind", QUICK)
def test_generated_programs(kind):
    @settings(
        max_examples=LONG or QUICK[kind],
        derandomize=not LONG,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(strategies.programs(kind), st.integers().map(lambda seed: variant(random.Random(seed))))
    def agrees(program, way):
        try:
            CHECKS[kind](program, way)
        except Unsuitable:
            assume(False)
        except Exception as failure:
            failure.add_note(explained(kind, program, way, failure))
            raise

    agrees()
