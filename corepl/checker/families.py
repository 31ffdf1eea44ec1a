"""Checks a family's record in the library against its row in `core/families.py`."""

from corepl.checker import types
from corepl.checker.annotations import signature
from corepl.checker.context import Context
from corepl.core.families import FAMILIES, Family, family_code
from corepl.errors import CompileError, Span
from corepl.syntax import tree


def _choice(value: str) -> str:
    return f"(() -> {value}) -> ({value} -> Float) -> {value}"


def _field_types(family: Family) -> dict[str, str]:
    given = "".join(f"{type_} -> " for type_ in family.parameters.values())
    located = "Float -> Float -> (() -> Float) -> (Float -> Float -> Float -> Float) -> Float"
    choose = f"real : {_choice('Float')}, located : {located}"
    if not family.continuous:
        choose += f", count : {_choice('Int')}, label : {_choice('Int')}"
    fields = {
        "check": f"{given}()",
        "sample": f"{given}{family.value}",
        "logDensity": f"{given}{family.value} -> Float",
        "fromChoices": f"{{{choose}}} -> {given}{family.value}",
    }
    if link := family.link:
        linked = family.parameters | {link.parameter: link.type}
        fields["linkedMass"] = " -> ".join([*linked.values(), family.value, link.result])
    # `expectation` takes only a distribution over Floats.
    return fields | {"mean": f"{given}Float"} if family.value == "Float" else fields


def check_family_file(context: Context, file: tree.File) -> None:
    """Does nothing unless a row names the library file that has just been checked."""
    for name, family in FAMILIES.items():
        code = family_code(name)
        if code.file != context.library_file:
            continue
        lets = (step for step in reversed(file.declarations) if isinstance(step, tree.Let))
        at = next((let.binder for let in lets if let.binder.name == code.name), None)
        if at is None:
            message = f"the file of `{name}` must define the record `{code.name}`"
            raise CompileError(message, Span(file.source, 0, 0))
        scheme = context.facts.bindings[at].type
        assert scheme is not None
        record = context.instance(scheme, at).find()
        for label, text in _field_types(family).items():
            if record.head != types.RECORD or label not in record.parts:
                raise context.error(f"the record of `{name}` needs a field `{label} : {text}`", at)
            wanted = context.instance(signature(text), at)
            context.unify(wanted, record.parts[label], at, f" for the field `{label}` of `{name}`")
