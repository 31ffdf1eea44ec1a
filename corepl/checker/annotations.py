"""Types that the program writes: annotations and the declarations of types and constructors."""

import functools

from corepl.checker import types
from corepl.checker.context import Context
from corepl.checker.scope import DeclaredConstructor, DeclaredType, Scope
from corepl.checker.types import Type
from corepl.core.families import FAMILIES
from corepl.core.types import Constructor
from corepl.errors import Source
from corepl.syntax import tree
from corepl.syntax.parser import parse
from corepl.syntax.wording import counted


def resolve(context: Context, written: tree.TypeSyntax) -> Type:
    match written:
        case tree.NamedType():
            return _resolve_named(context, written)
        case tree.VariableType(name=name):
            if name in context.scope.type_variables:
                return context.scope.type_variables[name]
            if name.capitalize() in context.scope.types:
                raise context.unknown("type", name, [name.capitalize()], written)
            message = f"unknown type variable `{name}`; bind it with `all {name}.` on a `let`"
            raise context.error(message, written)
        case tree.SequenceType(item=item):
            return types.sequence(resolve(context, item))
        case tree.RecordType(fields=fields):
            parts = {field.label: resolve(context, field.value) for field in fields}
            return types.compound(types.RECORD, parts)
        case tree.FunctionType(parameter=parameter, result=result):
            return types.function(resolve(context, parameter), resolve(context, result))
        case tree.AllType():
            message = "`all` may only start the type of a `let` or `con`"
            raise context.error(message, written)


def _resolve_named(context: Context, written: tree.NamedType) -> Type:
    if written.name == "Unknown" and not written.arguments:
        return context.fresh()
    declared = context.scope.types.get(written.name)
    if declared is None:
        raise context.unknown("type", written.name, context.scope.types, written)
    if len(written.arguments) != len(declared.parameters):
        wanted = counted(len(declared.parameters), "argument")
        message = f"the type `{written.name}` takes {wanted}, found {len(written.arguments)}"
        raise context.error(message, written)
    arguments = [resolve(context, argument) for argument in written.arguments]
    given = dict(zip(declared.parameters, arguments, strict=True))
    return context.instance(declared.body, written, given)


def _bind_variable(context: Context, name: str) -> Type:
    rigid = Type(types.RIGID, {}, context.level, name)
    context.scope.define(context.scope.type_variables, name, rigid)
    return rigid


def resolve_quantified(context: Context, written: tree.TypeSyntax) -> Type:
    """Resolves a written type, leaving the variables of any leading `all`s in scope."""
    while isinstance(written, tree.AllType):
        _bind_variable(context, written.variable)
        written = written.body
    return resolve(context, written)


def resolve_scheme(context: Context, written: tree.TypeSyntax) -> Type:
    """Resolves a written type as a scheme, in which each `Unknown` stands for any type."""
    with context.scope.nested():
        context.level += 1
        scheme = resolve_quantified(context, written)
        context.level -= 1
    types.generalise(scheme, context.level)
    return scheme


def has_holes(written: tree.TypeSyntax) -> bool:
    match written:
        case tree.NamedType(name=name, arguments=arguments):
            return name == "Unknown" or any([has_holes(part) for part in arguments])
        case tree.SequenceType(item=inner) | tree.AllType(body=inner):
            return has_holes(inner)
        case tree.RecordType(fields=fields):
            return any([has_holes(field.value) for field in fields])
        case tree.FunctionType(parameter=parameter, result=result):
            return has_holes(parameter) or has_holes(result)
    return False


def declare_type(context: Context, new: tree.TypeDeclaration) -> None:
    with context.scope.nested():
        context.level += 1
        parameters = [_bind_variable(context, name) for name in new.parameters]
        if new.definition is None:
            body = types.compound(context.identity(new), dict(enumerate(parameters)), new.name)
        else:
            body = resolve(context, new.definition)
        context.level -= 1
    types.generalise(body, context.level)
    context.scope.define(context.scope.types, new.name, DeclaredType(parameters, body))


def declare_constructor(context: Context, new: tree.ConstructorDeclaration) -> None:
    if new.name in FAMILIES and not FAMILIES[new.name].shadowable:
        raise context.error(f"`{new.name}` is a distribution; choose another name", new)
    scheme = resolve_scheme(context, new.type)
    variant = scheme.parts[1] if scheme.head == types.FUNCTION else None
    if variant is None or ":" not in variant.head:
        raise context.error(
            "expected `Payload -> T`, where T was declared by `type T`; "
            "use `()` for no payload and a tuple or record for several values",
            new.type,
        )
    declared = DeclaredConstructor(
        Constructor(new.name, variant.name, context.identity(new)), scheme
    )
    context.scope.define(context.scope.constructors, new.name, declared)
    context.scope.variants.append(declared)


@functools.cache
def signature(text: str) -> Type:
    """The scheme of one of the language's own forms, over the variables `a` and `s`."""
    file = parse(Source("<built in>", f"external form : all a. all s. {text}"))
    (declaration,) = file.declarations
    assert isinstance(declaration, tree.ExternalDeclaration)
    return resolve_scheme(Context(file.source, Scope()), declaration.type)
