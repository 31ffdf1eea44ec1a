"""Turns a checked tree into open Core."""

from collections.abc import Callable, Sequence
from typing import Any

from corepl.checker import types
from corepl.checker.constructs import CONSTRUCTS, method_parts
from corepl.checker.context import Facts
from corepl.checker.scope import Binding
from corepl.core.ir import Atom, Block, Builtin, Const, External, Stmt, Var
from corepl.core.notation import INTRINSICS
from corepl.frontend import calculus
from corepl.frontend.emitter import Emitter, giving
from corepl.frontend.matching import Matcher
from corepl.syntax import tree
from corepl.syntax.tree import Expression


def arity(function: Expression) -> int:
    count = 0
    while isinstance(function, tree.Lambda):
        count, function = count + 1, function.body
    return count


class Desugarer:
    def __init__(
        self, emitter: Emitter, facts: Facts, externals: dict[tree.ExternalDeclaration, External]
    ) -> None:
        self._emit = emitter
        self._facts = facts
        self._externals = externals
        self._matcher = Matcher(emitter, facts)

    def value(self, node: Expression) -> Atom:
        return _LOWER[type(node)](self, node)

    def _block(self, node: Expression) -> Block:
        return self._emit.block(lambda: self.value(node))

    # Declarations

    def step(self, step: tree.Step) -> None:
        bindings = self._facts.bindings
        match step:
            case tree.Let(binder=binder, value=tree.Lambda() as function):
                atom = self._lambda(function, binder.name or "")
                _assign(bindings[binder], atom, arity(function))
            case tree.Let(binder=binder, value=value):
                atom = self.value(value)
                _assign(bindings[binder], atom, self._arity(value))
            case tree.Effect(value=value):
                self.value(value)
            case tree.Recursive(functions=functions):
                names = [Var() for _ in functions]
                for let, name in zip(functions, names, strict=True):
                    _assign(bindings[let.binder], name, arity(let.value))
                blocks = [self._function(let.value) for let in functions]
                span = self._emit.span(step)
                self._emit.stmts.append(Stmt("letrec", names, [], None, blocks, span))
            case tree.ExternalDeclaration(binder=binder) if step in self._facts.data:
                data = self._emit.op("external", [], step, self._externals[step])
                _assign(bindings[binder], data)
            case tree.ExternalDeclaration(binder=binder):
                primitive = bindings[binder]
                _assign(primitive, Builtin(primitive.name), _arrows(primitive.type))
            case tree.Utest() if step in self._facts.tests:
                self._utest(step)

    def _arity(self, function: Expression) -> int:
        """How many arguments it is known to take before it does anything."""
        if isinstance(function, tree.Application):
            return max(0, self._arity(function.function) - len(function.arguments))
        if isinstance(function, tree.Name) and function in self._facts.bindings:
            return self._facts.bindings[function].arity
        return arity(function)

    def _utest(self, test: tree.Utest) -> None:
        emit = self._emit
        sides = [self.value(test.left), self.value(test.right)]

        def failure() -> Atom:
            """Emits the report of a failed test.

            The run goes on; `runtime/host.py` keeps the failures for its end.
            """
            pieces: list[Atom]
            if test.report:
                pieces = [emit.apply(self.value(test.report), sides, test)]
            else:
                left, right = (
                    emit.apply("pureHost", [Const("showExactly"), side], test) for side in sides
                )
                pieces = [Const("expected "), right, Const(", found "), left]
                if test.using:
                    pieces = [
                        Const("the function after `using` rejects "),
                        left,
                        Const(" with "),
                        right,
                    ]
            message: Atom = Const("this test failed: ")
            for piece in pieces:
                message = emit.apply("concat", [message, piece], test)
            emit.apply("host", [Const("failTest"), message], test)
            return Const(())

        passed = emit.apply(self.value(test.using) if test.using else "equal", sides, test)
        emit.choose(passed, giving(()), emit.block(failure), test)

    # Names and applications

    def _literal(self, node: tree.Literal) -> Atom:
        return Const(node.value)

    def _never(self, node: tree.Never) -> Atom:
        return self._emit.fail("reached `never`", node)

    def _name(self, node: tree.Name) -> Atom:
        binding = self._facts.bindings.get(node)
        return binding.atom if binding else self._emit.apply(node.name, [Const(())], node)

    def _application(self, node: tree.Application) -> Atom:
        head, arguments = node.function, node.arguments
        if isinstance(head, tree.Upper):
            values = [self.value(argument) for argument in arguments]
            if constructor := self._facts.constructors.get(head):
                return self._emit.op("construct", values, node, constructor)
            return self._emit.op("distribution", values, node, head.name)
        if isinstance(head, tree.Name) and head not in self._facts.bindings:
            count = len(CONSTRUCTS[head.name].parameters)
            result = self._construct(node, head.name, arguments[:count])
            return self._call(node, result, 0, arguments[count:]) if arguments[count:] else result
        return self._call(node, self.value(head), self._arity(head), arguments)

    def _call(
        self, node: tree.Application, function: Atom, known: int, arguments: Sequence[Expression]
    ) -> Atom:
        """Emits an application.

        In `f a b`, what `f a` does precedes what `b` does, if both may do something.
        """
        emit = self._emit
        values: list[Atom] = []
        for argument in arguments:
            position, effects = len(emit.stmts), emit.effects
            value = self.value(argument)
            if emit.effects != effects and len(values) >= max(known, 1):
                function = emit.apply(function, values, node)
                emit.stmts.insert(position, emit.stmts.pop())
                values, known = [], 0
            values.append(value)
        return emit.apply(function, values, node)

    def _construct(self, node: tree.Application, name: str, arguments: list[Expression]) -> Atom:
        emit = self._emit
        match name, arguments:
            case "pruned" | "delayed", [variable]:
                return self.value(variable)
            case "cancel", [tree.Application() as observation]:
                arguments = observation.arguments
            case "infer", [method, model]:
                parts = method_parts(method)
                assert parts is not None
                labels, settings = self._fields(parts[1].fields)
                emit.effects += 1
                return emit.op(name, [self.value(model), *settings], node, (parts[0].name, labels))
            case "solveode", [method, *problem]:
                parts = method_parts(method)
                assert parts is not None
                given = dict(zip(*self._fields(parts[1].fields), strict=True))
                solver = calculus.solver(emit, parts[0].name, given)
                return emit.apply(solver, [self.value(part) for part in problem], node)
            case "diff", _:
                derivative = calculus.derivative(emit, *self._facts.differentiated[node.function])
                return emit.apply(derivative, [self.value(part) for part in arguments], node)
        values = [self.value(argument) for argument in arguments]
        return emit.apply(name, values[::-1] if name == "logObserve" else values, node)

    def _operation(self, node: tree.Operation) -> Atom:
        emit, operator = self._emit, node.operator
        first = self.value(node.operands[0])
        if operator == "!":
            return emit.inverse(first, node)
        if operator == "&&":
            return emit.choose(first, self._block(node.operands[1]), giving(False), node)
        if operator == "||":
            return emit.choose(first, giving(True), self._block(node.operands[1]), node)
        values = [first, *[self.value(operand) for operand in node.operands[1:]]]
        kind = self._facts.operands[node].find().head
        if operator == "++":
            return emit.apply("concat", values, node)
        if kind in ("Int", "Float"):
            stem = INTRINSICS[operator] if len(values) == 2 else "neg"
            return emit.apply(stem + kind[0].lower(), values, node)
        equal = emit.apply("equal", values, node)
        return equal if operator == "==" else emit.inverse(equal, node)

    # Functions and control

    def _lambda(self, node: tree.Lambda, name: str = "") -> Atom:
        return self._emit.op("lambda", [], node, name, [self._function(node)])

    def _function(self, node: Expression) -> Block:
        params = []
        while isinstance(node, tree.Lambda):
            params.append(Var())
            _assign(self._facts.bindings[node.parameter], params[-1])
            node = node.body
        effects = self._emit.effects
        body = self._emit.block(lambda: self.value(node), params)
        self._emit.effects = effects
        return body

    def _steps(self, node: tree.Steps) -> Atom:
        for step in node.steps:
            self.step(step)
        return self.value(node.result)

    def _if(self, node: tree.If) -> Atom:
        condition = self.value(node.condition)
        return self._emit.choose(
            condition, self._block(node.then), self._block(node.otherwise), node
        )

    def _match(self, node: tree.Match) -> Atom:
        return self._cases(node, self.value(node.subject), 0)

    def _cases(self, node: tree.Match, subject: Atom, index: int) -> Atom:
        emit = self._emit
        if index == len(node.cases):
            if node.otherwise:
                return self.value(node.otherwise)
            what = "the pattern does not match" if index == 1 else "no case matches"
            return emit.fail(f"{what} this value", node.subject)
        case = node.cases[index]

        def matched() -> Atom:
            for binding, value in self._matcher.extract(case.pattern, subject).items():
                _assign(binding, value)
            return self.value(case.body)

        test = self._matcher.test(case.pattern, subject)
        if test is None:
            return matched()
        then = emit.block(matched)
        return emit.choose(
            test, then, emit.block(lambda: self._cases(node, subject, index + 1)), node
        )

    # Sequences and records

    def _sequence(self, node: tree.Sequence) -> Atom:
        return self._emit.op("sequence", [self.value(item) for item in node.items], node)

    def _fields(self, fields: list[tree.Field[Expression]]) -> tuple[tuple[str, ...], list[Atom]]:
        labels = tuple([field.label for field in fields])
        return labels, [self.value(field.value) for field in fields]

    def _record(self, node: tree.Record) -> Atom:
        labels, values = self._fields(node.fields)
        return self._emit.op("record", values, node, labels) if labels else Const(())

    def _update(self, node: tree.Update) -> Atom:
        record = self.value(node.record)
        labels, values = self._fields(node.fields)
        return self._emit.op("update", [record, *values], node, labels)

    def _projection(self, node: tree.Projection) -> Atom:
        return self._emit.op("project", [self.value(node.record)], node, node.label)


def _assign(binding: Binding, atom: Atom, arity: int = 0) -> None:
    binding.atom, binding.arity = atom, arity
    if isinstance(atom, Var) and not atom.name:
        atom.name = binding.name


def _arrows(function: types.Type | None) -> int:
    if function is None or function.head != types.FUNCTION:
        return 0
    return 1 + _arrows(function.parts[1])


_LOWER: dict[type, Callable[[Desugarer, Any], Atom]] = {
    tree.Literal: Desugarer._literal,
    tree.Never: Desugarer._never,
    tree.Name: Desugarer._name,
    tree.Application: Desugarer._application,
    tree.Operation: Desugarer._operation,
    tree.Lambda: Desugarer._lambda,
    tree.Steps: Desugarer._steps,
    tree.If: Desugarer._if,
    tree.Match: Desugarer._match,
    tree.Sequence: Desugarer._sequence,
    tree.Record: Desugarer._record,
    tree.Update: Desugarer._update,
    tree.Projection: Desugarer._projection,
}
