"""What the readers of trees and of alignments share."""

import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import dendropy
from dendropy.utility.error import DataParseError

from corepl.errors import DataError, Source

DEEPEST_TREE = 200_000
# For each datatype with a fixed alphabet, the states that each letter stands for.
CODES: dict[str, dict[str, frozenset[str]]] = {
    datatype: {
        state.symbol: frozenset(state.fundamental_symbols)
        for state in alphabet.state_iter()
        if state.symbol not in ("-", "?")
    }
    for datatype, alphabet in (
        ("dna", dendropy.DNA_STATE_ALPHABET),
        ("protein", dendropy.PROTEIN_STATE_ALPHABET),
    )
}
CODES["dna"] |= {"U": CODES["dna"]["T"], "X": CODES["dna"]["N"]}

_recursion_lock = threading.Lock()


class Matrix(NamedTuple):
    """Named sequences. A site is one letter, or the several letters of a set of states."""

    rows: list[tuple[str, Sequence[str]]]
    datatype: str = ""  # "dna", "protein" or "standard", if the file says


def is_nexus(source: Source) -> bool:
    return source.text.lstrip()[:6].upper() == "#NEXUS"


def folded(name: str) -> str:
    """A key under which names are alike whatever their case, and with spaces or underscores."""
    return name.replace(" ", "_").casefold()


def fault(source: Source, line: int | None, problem: str) -> DataError:
    return DataError(f"{source.path}:{line}: {problem}" if line else f"{source.path}: {problem}")


@contextmanager
def parsing(source: Source, what: str) -> Iterator[None]:
    """Wraps a call of DendroPy, turning its failures into located faults.

    It recurses once for each level of a tree, so the limit on recursion is raised meanwhile.
    """
    with _recursion_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + DEEPEST_TREE)
        try:
            yield
        except RecursionError:
            raise fault(source, None, f"the tree is over {DEEPEST_TREE:,} deep") from None
        except MemoryError:
            raise
        except DataParseError as error:
            raise fault(
                source, error.line_num, f"this is not valid {what}: {_cause(error)}"
            ) from None
        except Exception:
            problem = f"this is not valid {what}: a command is incomplete or out of place"
            raise fault(source, None, problem) from None
        finally:
            sys.setrecursionlimit(limit)


def _cause(error: DataParseError) -> str:
    """Words a parse error for users, as some of DendroPy's messages speak of its own options."""
    kind, message = type(error).__name__, " ".join(str(error.message).split())
    if "Duplicate" in kind:
        return "two tips have the same name, " + message.rpartition(": ")[2]
    if "EndOfStream" in kind:
        return "the file ends too soon; is a ')', ']' or ';' missing?"
    if "after reading label" in message:
        return message[:200] + "; put a name that holds spaces in single quotes"
    return message[:200]
