"""The state of one check, and what it finds out about the tree."""

from collections.abc import Callable, Iterable

from corepl.checker import types
from corepl.checker.display import mismatch_message
from corepl.checker.scope import Binding, DeclaredConstructor, Scope
from corepl.checker.types import Type
from corepl.core.types import Constructor
from corepl.errors import CompileError, Source, Span
from corepl.syntax import tree
from corepl.syntax.wording import suggestion


class Facts:
    """What checking finds out about the tree's nodes.

    A `Name` without a binding is a probabilistic construct; an `Upper` without a constructor is a
    distribution family or a method.
    """

    def __init__(self) -> None:
        self.bindings: dict[tree.Name | tree.Binder, Binding] = {}
        self.constructors: dict[tree.Upper | tree.ConstructorPattern, Constructor] = {}
        self.operands: dict[tree.Operation, Type] = {}
        self.data: dict[tree.ExternalDeclaration, tuple[Type, Span]] = {}
        self.tests: set[tree.Utest] = set()
        # The type of the function that each `diff` is given, and where to blame it.
        self.differentiated: dict[tree.Expression, tuple[Type, Span]] = {}
        self.uses_infer = False
        self.uses_calculus = False  # `diff` or `solveode`


class Context:
    """The state of one check.

    `library_file` is set while checking a file of the library. `provider` gives the library file
    that defines a name, for advice.
    """

    def __init__(
        self,
        source: Source,
        scope: Scope,
        library_file: str | None = None,
        provider: Callable[[str], str | None] = lambda name: None,
    ) -> None:
        self.source = source
        self.scope = scope
        self.library_file = library_file
        self.facts = Facts()
        self.level = 0
        self._provider = provider
        self._identities: set[tuple[type, str]] = set()

    def span(self, at: tree.Node) -> Span:
        return Span(self.source, at.start, at.end)

    def error(self, message: str, at: tree.Node) -> CompileError:
        return CompileError(message, self.span(at))

    def unknown(self, what: str, name: str, known: Iterable[str], at: tree.Node) -> CompileError:
        file = self._provider(name)
        advice = f'; add `include "{file}"`' if file else suggestion(name, known)
        return self.error(f"unknown {what} `{name}`{advice}", at)

    def fresh(self) -> Type:
        return types.variable(self.level)

    def instance(self, scheme: Type, at: tree.Node, given: dict[Type, Type] | None = None) -> Type:
        try:
            return types.instantiate(scheme, self.level, given)
        except types.TooLarge:
            limit = f"{types.MAX_TYPE_SIZE:,}"
            raise self.error(f"this type has more than {limit} parts", at) from None

    def unify(self, expected: Type, found: Type, at: tree.Node, role: str = "") -> None:
        try:
            types.unify(expected, found)
        except types.Mismatch as why:
            raise self.error(mismatch_message(expected, found, why, at, role), at) from None

    def constructor(self, use: tree.Upper | tree.ConstructorPattern) -> Type:
        """Resolves a use of a constructor, and gives a fresh instance of its function type."""
        declared: DeclaredConstructor = self.scope.constructors[use.name]
        self.facts.constructors[use] = declared.constructor
        return self.instance(declared.scheme, use)

    def identity(self, new: tree.TypeDeclaration | tree.ConstructorDeclaration) -> str:
        """A name that is unique to the declaration, and the same at each compilation."""
        if self.library_file is None:
            identity = f"{len(self._identities)}:{new.name}"
        else:
            identity = f"{self.library_file}:{new.name}"
            if (type(new), identity) in self._identities:
                identity += f"@{new.start}"
        self._identities.add((type(new), identity))
        return identity
