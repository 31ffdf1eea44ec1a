"""Evidence as users write it: on the command line, in JSON, or in a UAI `.evid` file."""

import json
from collections.abc import Collection, Iterable
from pathlib import Path

from corepl.errors import DataError, quote
from corepl.networks.document import Word, fault
from corepl.networks.files import format_suffix, read_bytes, source_of
from corepl.networks.formats import uai

Observation = tuple[str, object]


def split_setting(setting: str, variables: Collection[str]) -> Observation:
    """Splits VARIABLE=STATE.

    Either side may itself hold an equals sign, as the state `>=7.5` does.
    """
    splits = [(setting[:at], setting[at + 1 :]) for at, c in enumerate(setting) if c == "="]
    return next((split for split in splits if split[0] in variables), splits[0])


def combine(observations: Iterable[Observation]) -> dict[str, object]:
    evidence: dict[str, object] = {}
    for variable, state in observations:
        if evidence.setdefault(variable, state) != state:
            raise DataError(
                f"the evidence is impossible: {quote(variable)} cannot be both "
                f"{quote(str(evidence[variable]))} and {quote(str(state))}"
            )
    return evidence


def read_cases(path: Path) -> list[list[Observation]]:
    source = source_of(path, read_bytes(path))
    if format_suffix(path) == ".evid":
        return uai.read_evidence(source)
    try:
        # Numbers stay as written, since they are labels; objects stay as pairs, to show repeats.
        cases = json.loads(source.text, parse_int=str, parse_float=str, object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        raise fault(source, f"not valid JSON: {error.msg}", Word("", error.pos)) from None
    except RecursionError:
        cases = None
    if not isinstance(cases, list) or not all(isinstance(case, tuple) for case in cases):
        raise DataError(f'{source.path} should hold a list of objects, like [{{"Smoker": "yes"}}]')
    for number, case in enumerate(cases, start=1):
        for variable, state in case:
            if not isinstance(state, str | bool):
                raise DataError(
                    f"{source.path}, case {number}: {quote(variable)} needs the name of one state; "
                    "leave an unobserved variable out"
                )
    return [list(case) for case in cases]
