"""Questions about the types that `Image.layouts` lists."""

from collections.abc import Iterator

from corepl.runtime.image import Layout

SCALARS = frozenset({"int", "float", "bool", "char"})
NUMBERS = frozenset({"int", "float", "bool"})


def fields(layouts: list[Layout], record: Layout) -> Iterator[tuple[str, int, int]]:
    """Each field's label, type and offset in words; a tuple's in the order of their positions."""
    found, offset = [], 0
    for label, field in record["fields"]:
        found.append((label, field, offset))
        offset += layouts[field]["words"]
    return iter(sorted(found, key=lambda field: int(field[0])) if is_tuple(record) else found)


def is_tuple(layout: Layout) -> bool:
    if layout["kind"] != "record":
        return False
    labels = {label for label, _ in layout["fields"]}
    return labels == set(map(str, range(len(labels))))


def is_unit(layout: Layout) -> bool:
    return layout["kind"] == "record" and not layout["fields"]


def is_string(layouts: list[Layout], layout: Layout) -> bool:
    return bool(layout["kind"] == "sequence" and layouts[layout["item"]]["kind"] == "char")


def is_tensor(layout: Layout) -> bool:
    """Whether it is a tensor: `{items : Buffer a, offset : Int, shape : [Int]}`."""
    return bool(layout["kind"] == "variant" and layout["name"] == "Tensor" and layout["cases"])


def is_opaque(layouts: list[Layout], layout: Layout) -> bool:
    """Whether its values are left unread.

    Closures mean nothing outside a model, and mutable cells may form cycles.
    """
    if layout["kind"] == "buffer":
        return layouts[layout["item"]]["kind"] not in NUMBERS
    if is_tensor(layout):
        return is_opaque(layouts, layouts[dict(layouts[layout["cases"][0][1]]["fields"])["items"]])
    return layout["kind"] in ("function", "ref")


def option_content(layout: Layout) -> int | None:
    """The `a` of an `Option a`."""
    if layout["kind"] == "variant" and layout["name"] == "Option":
        content: int | None = dict(layout["cases"]).get("Some")
        return content
    return None


def is_tree(layouts: list[Layout], layout: Layout) -> bool:
    """Whether this has the shape of the phylogenetics library's `Tree`.

    A layout lists only the constructors that reach it, so each level may have its own.
    """
    levels, has_tips = [layout], False
    for level in levels:
        if level["kind"] != "variant":
            return False
        for name, payload in level["cases"]:
            parts = {label: layouts[part] for label, part in layouts[payload].get("fields", ())}
            kinds = {label: part["kind"] for label, part in parts.items()}
            if name == "Leaf" and kinds == {"name": "sequence", "age": "float"}:
                has_tips = True
            elif name == "Node" and kinds == {"age": "float", "children": "sequence"}:
                child = layouts[parts["children"]["item"]]
                levels += [child] * all(child is not known for known in levels)
            else:
                return False
    return has_tips


def inner_types(layout: Layout) -> list[int]:
    """The types directly inside this one that can be read from outside the model."""
    if layout["kind"] == "sequence":
        return [layout["item"]]
    if layout["kind"] in ("record", "variant"):
        return [inner for _, inner in layout.get("fields") or layout.get("cases", ())]
    return []


def reachable(layouts: list[Layout], type_index: int) -> list[int]:
    found = [type_index]
    for outer in found:
        found += set(inner_types(layouts[outer])) - set(found)
    return found


def is_recursive(layouts: list[Layout], type_index: int) -> bool:
    return any(type_index in reachable(layouts, i) for i in inner_types(layouts[type_index]))


def has_pointers(layouts: list[Layout], type_index: int) -> bool:
    layout = layouts[type_index]
    if is_opaque(layouts, layout):
        return False
    if layout["kind"] in ("sequence", "buffer") or layout.get("boxed"):
        return True
    return any(has_pointers(layouts, inner) for inner in inner_types(layout))


def describe(layouts: list[Layout], type_index: int) -> str:
    """The type as a model would write it."""
    layout = layouts[type_index]
    kind: str = layout["kind"]
    if is_string(layouts, layout):
        return "String"
    if kind == "sequence":
        return f"[{describe(layouts, layout['item'])}]"
    if kind == "record":
        parts = [(label, describe(layouts, field)) for label, field, _ in fields(layouts, layout)]
        if is_tuple(layout):
            return f"({', '.join(text for _, text in parts)})"
        return f"{{{', '.join(f'{label} : {text}' for label, text in parts)}}}"
    if (content := option_content(layout)) is not None:
        return f"Option {describe(layouts, content)}"
    return str(layout["name"]) if kind == "variant" else kind.capitalize()
