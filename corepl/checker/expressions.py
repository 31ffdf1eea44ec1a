"""Hindley-Milner inference over expressions and declarations.

An expected type is passed inwards where it is known, so that an error points at the smallest
expression that is wrong.
"""

from collections.abc import Callable, Sequence
from typing import Any

from corepl.checker import annotations, constructs, patterns, types
from corepl.checker.constructs import CONSTRUCTS, DISTRIBUTIONS, METHODS, Form
from corepl.checker.context import Context
from corepl.checker.display import show
from corepl.checker.types import FUNCTION, RECORD, VARIABLE, Type
from corepl.core.notation import COMPARISONS
from corepl.errors import CompileError
from corepl.syntax import indentation, tree
from corepl.syntax.tree import Expression
from corepl.syntax.wording import counted, suggestion

_OTHER_BRANCH = " (as in the first branch)"


class Checker:
    """Infers the types of one file. `utest`s are skipped unchecked unless `testing`."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.testing = False
        self._scope = context.scope
        self._applied = False  # whether the `let` being checked calls anything outside a lambda
        self._numbers: list[Type] = []
        self._found: dict[int, Type] = {}  # of arms and of steps before a `;`, by identity

    def top_level(self, step: tree.Step) -> None:
        """Checks a top-level declaration.

        The library's are values and stand alone, whoever uses them.
        """
        in_library = self.context.library_file is not None
        self._step(step, is_value=in_library)
        if in_library:
            self.default_numbers()

    def default_numbers(self) -> None:
        """Makes the operators that nothing has decided work on Float."""
        while self._numbers:
            if (number := self._numbers.pop().find()).head == types.NUMBER:
                number.link = types.FLOAT

    def infer(self, node: Expression, hint: Type | None = None) -> Type:
        return _INFER[type(node)](self, node, hint and hint.find())

    def _check(self, node: Expression, expected: Type, role: str = "") -> Type:
        found = _INFER[type(node)](self, node, expected.find())
        if found is not expected:
            while isinstance(node, tree.Steps):
                node = node.result
            self.context.unify(expected, found, node, role)
        return expected

    # Declarations

    def _step(self, step: tree.Step, is_value: bool = False) -> None:
        match step:
            case tree.Let():
                self._let(step, is_value)
            case tree.Effect():
                self._found[id(step)] = self.infer(step.value)
            case tree.Recursive():
                self._recursive(step)
            case tree.TypeDeclaration():
                annotations.declare_type(self.context, step)
            case tree.ConstructorDeclaration():
                annotations.declare_constructor(self.context, step)
            case tree.ExternalDeclaration():
                self._external(step)
            case tree.Utest() if self.testing:
                self._utest(step)

    def _let(self, let: tree.Let, is_value: bool) -> None:
        context = self.context
        applied_before, self._applied = self._applied, False
        context.level += 1
        if let.annotation is None:
            found = self.infer(let.value)
        else:
            with self._scope.nested():
                found = annotations.resolve_quantified(context, let.annotation)
                self._check(let.value, found)
        context.level -= 1
        if is_value or not self._applied:
            types.generalise(found, context.level)
        elif isinstance(let.annotation, tree.AllType):
            message = "the result of a call cannot be polymorphic; put the call under a `lam`"
            raise context.error(message, let.value)
        else:
            types.generalise(found, context.level, to=context.level)
        self._applied |= applied_before
        patterns.bind(context, let.binder, found)

    def _recursive(self, group: tree.Recursive) -> None:
        context = self.context
        context.level += 1
        members = []
        names = set()
        for let in group.functions:
            if let.binder.name in names:
                raise context.error(f"`{let.binder.name}` appears twice in this group", let.binder)
            names.add(let.binder.name)
            own = seen_as = context.fresh()
            with self._scope.nested():
                if let.annotation is not None:
                    own = seen_as = annotations.resolve_quantified(context, let.annotation)
                variables = dict(self._scope.type_variables)
            if let.annotation is not None and not annotations.has_holes(let.annotation):
                seen_as = annotations.resolve_scheme(context, let.annotation)
            patterns.bind(context, let.binder, seen_as)
            members.append((let, own, variables))
        for let, own, variables in members:
            with self._scope.nested():
                for name, rigid in variables.items():
                    self._scope.define(self._scope.type_variables, name, rigid)
                self._check(let.value, own)
        context.level -= 1
        for _, own, _ in members:
            types.generalise(own, context.level)

    def _external(self, external: tree.ExternalDeclaration) -> None:
        context = self.context
        declared = annotations.resolve_scheme(context, external.type)
        if declared.head != FUNCTION:
            context.facts.data[external] = declared, context.span(external)
        elif context.library_file is None:
            message = "an `external` function is not supported: `external` declares data"
            raise context.error(message, external)
        patterns.bind(context, external.binder, declared)

    def _utest(self, test: tree.Utest) -> None:
        self.context.facts.tests.add(test)
        left = self.infer(test.left)
        right = self.infer(test.right) if test.using else self._check(test.right, left)
        for function, result in ((test.using, types.BOOL), (test.report, types.STRING)):
            if function is not None:
                self._check(function, types.function(left, types.function(right, result)))

    # Names and applications

    def _literal(self, node: tree.Literal, hint: Type | None) -> Type:
        return patterns.literal_type(node)

    def _never(self, node: tree.Never, hint: Type | None) -> Type:
        return self.context.fresh()

    def _name(self, node: tree.Name, hint: Type | None) -> Type:
        binding = self._scope.values.get(node.name)
        if binding is None:
            return self._construct(node, node, [])
        if binding.type is None:
            raise self.context.error(f"`{node.name}` is bound on only one side of a `|`", node)
        self.context.facts.bindings[node] = binding
        return self.context.instance(binding.type, node)

    def _upper(self, node: tree.Upper, hint: Type | None) -> Type:
        return self._capitalised(node, node, [], hint)

    def _application(self, node: tree.Application, hint: Type | None) -> Type:
        head = node.function
        if isinstance(head, tree.Upper):
            return self._capitalised(node, head, node.arguments, hint)
        if isinstance(head, tree.Name) and head.name not in self._scope.values:
            return self._construct(node, head, node.arguments)
        self._applied = True
        return self._apply(head, self.infer(head), node.arguments)

    def _apply(self, head: Expression, function: Type, arguments: Sequence[Expression]) -> Type:
        for index, argument in enumerate(arguments):
            function = function.find()
            if function.head == VARIABLE and not function.parts:
                fresh = types.variable(function.level), types.variable(function.level)
                function.link = function = types.function(*fresh)
            if function.head != FUNCTION:
                raise self._not_a_function(head, function, index, argument)
            self._check(argument, function.parts[0])
            function = function.parts[1]
        return function

    def _not_a_function(
        self, head: Expression, found: Type, taken: int, extra: Expression
    ) -> CompileError:
        subject = f"`{head.name}`" if isinstance(head, tree.Name | tree.Upper) else "this"
        if taken:
            message = f"too many arguments: {subject} takes {taken}"
        else:
            message = f"{subject} is {show(found)}, not a function, so it takes no argument"
        text = self.context.source.text
        if text.startswith("-", extra.start):
            message += "; to subtract, put a space after the `-`"
        elif text.find("\n", head.start, extra.start) >= 0:
            message += "; is a `;` or `in` missing before this line?"
        return self.context.error(message, extra if taken else head)

    def _capitalised(
        self, node: Expression, head: tree.Upper, arguments: list[Expression], hint: Type | None
    ) -> Type:
        context, name = self.context, head.name
        if name in self._scope.constructors:
            if not arguments:
                message = f"`{name}` needs its payload, as in `({name} ())` or `({name} x)`"
                raise context.error(message, head)
            return self._apply(head, context.constructor(head), arguments)
        if name in DISTRIBUTIONS:
            return self._form(node, head, DISTRIBUTIONS[name], arguments)
        constructs.refuse_if_unsupported(context, head)
        if name in METHODS:
            raise context.error(f"the method `{name}` must be written directly after `infer`", head)
        known = [*self._scope.constructors, *DISTRIBUTIONS]
        if name == "Normal":
            raise context.error("unknown distribution `Normal`; did you mean `Gaussian`?", head)
        if name in ("True", "False"):
            known.append(name.lower())
        what = "distribution" if hint and hint.head == "Dist" else "constructor"
        raise context.unknown(what, name, known, head)

    def _construct(self, node: Expression, head: tree.Name, arguments: list[Expression]) -> Type:
        context = self.context
        if head.name not in CONSTRUCTS:
            constructs.refuse_if_unsupported(context, head)
            raise context.unknown("name", head.name, [*self._scope.values, *CONSTRUCTS], head)
        match head.name, arguments:
            case "cancel", [tree.Application(function=tree.Name(name="observe")), *_]:
                pass
            case "cancel", [other, *_]:
                raise context.error("expected `(observe value distribution)` after `cancel`", other)
            case "infer", [method, model, *more]:
                context.facts.uses_infer = self._applied = True
                fields, written = constructs.method_signature(context, method)
                function = context.instance(annotations.signature(written), head)
                return self._apply(head, function, [fields, model, *more])
            case "solveode", [method, _, _, _, *_]:
                context.facts.uses_calculus = self._applied = True
                fields, written = constructs.solver_signature(context, method)
                function = context.instance(annotations.signature(written), head)
                return self._apply(head, function, [fields, *arguments[1:]])
            case "diff", [_, _, _, *_]:
                context.facts.uses_calculus = self._applied = True
                function = context.instance(annotations.signature(CONSTRUCTS["diff"].type()), head)
                context.facts.differentiated[head] = function.parts[0], context.span(node)
                return self._apply(head, function, arguments)
        return self._form(node, head, CONSTRUCTS[head.name], arguments)

    def _form(
        self, node: Expression, head: tree.Name | tree.Upper, form: Form, given: list[Expression]
    ) -> Type:
        if len(given) < len(form.parameters):
            wanted = counted(len(form.parameters), "argument")
            usage = " ".join([head.name, *form.parameters])
            message = f"`{head.name}` takes {wanted}, found {len(given)}; write `({usage})`"
            raise self.context.error(message, node)
        self._applied = True
        function = self.context.instance(annotations.signature(form.type()), head)
        if head.name == "observe" and len(given) == 2:
            # The distribution says what the value should be, and not the other way round.
            value, rest = function.parts.values()
            self._check(given[1], rest.parts[0])
            self._check(given[0], value, " (what the distribution gives)")
            return types.UNIT
        return self._apply(head, function, given)

    def _operation(self, node: tree.Operation, hint: Type | None) -> Type:
        self._applied = True
        operator = node.operator
        if operator in ("&&", "||", "!"):
            operand = types.BOOL
        elif operator == "%":
            operand = types.INT
        elif operator == "++":
            operand = types.sequence(self.context.fresh())
        elif operator in ("==", "!="):
            operand = self.context.fresh()
        else:
            operand = Type(types.NUMBER, {}, 0)
            self._numbers.append(operand)
        # A literal goes last, so that `2 * x` blames the 2 when x is a Float.
        for written in sorted(node.operands, key=lambda side: isinstance(side, tree.Literal)):
            self._check(written, operand, f" for `{operator}`")
        if operand.find().head == FUNCTION:
            raise self.context.error("functions cannot be compared", node)
        self.context.facts.operands[node] = operand
        return types.BOOL if operator in COMPARISONS else operand

    # Functions and control

    def _lambda(self, node: tree.Lambda, hint: Type | None) -> Type:
        context = self.context
        hint = hint if hint and hint.head == FUNCTION else None
        if node.annotation is None:
            parameter = hint.parts[0] if hint else context.fresh()
        else:
            parameter = annotations.resolve(context, node.annotation)
            if hint:
                context.unify(hint.parts[0], parameter, node.annotation)
        applied_before = self._applied
        with self._scope.nested():
            patterns.bind(context, node.parameter, parameter)
            result = self._check(node.body, hint.parts[1]) if hint else self.infer(node.body)
        self._applied = applied_before
        return hint or types.function(parameter, result)

    def _steps(self, node: tree.Steps, hint: Type | None) -> Type:
        with self._scope.nested():
            for step in node.steps:
                self._step(step)
            return self.infer(node.result, hint)

    def _branch(self, body: Expression, earlier: Type | None, hint: Type | None) -> Type:
        if hint and hint.head != VARIABLE:
            found = self._check(body, hint)
        else:
            found = self._check(body, earlier, _OTHER_BRANCH) if earlier else self.infer(body)
        self._found[id(body)] = found
        return found

    def _choice(self, node: tree.If | tree.Match, hint: Type | None) -> Type:
        """Checks an `if` or a `match`, and refuses misleading indentation.

        That can mislead only where the types would also allow what it suggests.
        """
        strays = indentation.strays(node, self.context.source)
        try:
            return self._if(node, hint) if isinstance(node, tree.If) else self._match(node, hint)
        finally:  # also after a type error, of which this is then the likely cause
            for stray in strays:
                first, last = (self._found.get(id(arm)) for arm in (stray.first_arm, stray.after))
                if first is None or (last is not None and types.look_alike(first, last)):
                    raise stray.error

    def _if(self, node: tree.If, hint: Type | None) -> Type:
        self._check(node.condition, types.BOOL)
        return self._branch(node.otherwise, self._branch(node.then, None, hint), hint)

    def _match(self, node: tree.Match, hint: Type | None) -> Type:
        subject = self.infer(node.subject)
        result = None
        for case in node.cases:
            with self._scope.nested():
                patterns.bind_pattern(self.context, case.pattern, subject)
                result = self._branch(case.body, result, hint)
        if node.otherwise is not None:
            return self._branch(node.otherwise, result, hint)
        return result or self.context.fresh()

    # Sequences and records

    def _sequence(self, node: tree.Sequence, hint: Type | None) -> Type:
        if hint and hint.head == types.SEQUENCE:
            for written in node.items:
                self._check(written, hint.parts[0])
            return hint
        item = self.infer(node.items[0]) if node.items else self.context.fresh()
        for written in node.items[1:]:
            self._check(written, item, " (as the first item is)")
        return types.sequence(item)

    def _record(self, node: tree.Record, hint: Type | None) -> Type:
        fields = node.fields
        if hint and hint.head == RECORD and hint.parts.keys() == {field.label for field in fields}:
            for field in fields:
                self._check(field.value, hint.parts[field.label])
            return hint
        return types.compound(RECORD, {field.label: self.infer(field.value) for field in fields})

    def _update(self, node: tree.Update, hint: Type | None) -> Type:
        record = self.infer(node.record, hint)
        for field in node.fields:
            self._check(field.value, self._field(record, field.label, field))
        return record

    def _projection(self, node: tree.Projection, hint: Type | None) -> Type:
        return self._field(self.infer(node.record), node.label, node)

    def _field(self, record: Type, label: str, at: tree.Node) -> Type:
        record = record.find()
        if record.head == VARIABLE:
            return record.parts.setdefault(label, types.variable(record.level))
        if record.head != RECORD:
            message = f"expected a record with the field `{label}`, found {show(record)}"
            if label.isdigit() and record.head in (FUNCTION, types.SEQUENCE):
                meant = f"0.{label}" if record.head == FUNCTION else f"get items {label}"
                message += f"; did you mean `{meant}`?"
            raise self.context.error(message, at)
        if label not in record.parts:
            advice = suggestion(label, record.parts)
            raise self.context.error(f"there is no field `{label}` in {show(record)}{advice}", at)
        return record.parts[label]


_INFER: dict[type, Callable[[Checker, Any, Type | None], Type]] = {
    tree.Literal: Checker._literal,
    tree.Never: Checker._never,
    tree.Name: Checker._name,
    tree.Upper: Checker._upper,
    tree.Application: Checker._application,
    tree.Operation: Checker._operation,
    tree.Lambda: Checker._lambda,
    tree.Steps: Checker._steps,
    tree.If: Checker._choice,
    tree.Match: Checker._choice,
    tree.Sequence: Checker._sequence,
    tree.Record: Checker._record,
    tree.Update: Checker._update,
    tree.Projection: Checker._projection,
}
