"""Evaluates open Core as far as it is known, and writes the rest as closed Core."""

import os
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from corepl.core.abi import ABI, ADDRESS_ARGUMENTS
from corepl.core.check import check
from corepl.core.graph import FreeVariables
from corepl.core.ir import (
    DISTRIBUTION_OPS,
    Atom,
    Block,
    Builtin,
    Const,
    External,
    Function,
    Global,
    Program,
    Slot,
    Stmt,
    Var,
    type_of,
)
from corepl.core.primitives import LOOSE, NAMED, PRIMITIVES
from corepl.core.types import FLOAT, INT, RECORD, SCALAR, SEQUENCE, VARIANT, Clash, Type, unify
from corepl.core.values import (
    CLOSURE,
    UNIT,
    Node,
    Value,
    constant_text,
    family_constructor,
    make_record,
    make_string,
    make_tuple,
)
from corepl.errors import CompileError
from corepl.specialise import inference, shapes
from corepl.specialise.calls import Calls, Copies, Copy, fingerprint
from corepl.specialise.code import Code, function_code, lambda_code, letrec_codes
from corepl.specialise.control import Control
from corepl.specialise.dead_code import remove_dead_code
from corepl.specialise.distributions import emit_distribution_op
from corepl.specialise.emitter import Diverged, Emitter
from corepl.specialise.folding import Folding

MOST_STEPS = 5_000_000

# A function is shared, not copied again, once its copies add up to this many statements.
_COPYING_LIMIT = 2_000
_ALWAYS_COPIED = 40

_ARITIES = {name: max(1, len(p.params)) + (name in NAMED) for name, p in PRIMITIVES.items()} | {
    **dict.fromkeys(("assume", "prune", "delay", "expectation", "error", "show", "weighed"), 1),
    **dict.fromkeys(("outlined", "once", "isConstant", "unsafeCoerce", "abi", "addressOf"), 1),
    **dict.fromkeys(("observe", "cancel", "logObserve", "create"), 2),
    **inference.ARITIES,
    **dict.fromkeys(("equal", "particleCode"), 2),
    "loop": 3,
}
_MAY_BE_LOOSE = frozenset({"addf", "subf", "mulf", "divf", "log", "exp"})

Env = dict[Var, Value]


def specialise(program: Program, default_method: str = "auto") -> Program:
    """`default_method` is what `infer (Default ())` means."""
    evaluator = _Evaluator(program, default_method)
    try:
        closed = evaluator.run()
    except Clash:
        message = (
            "a value computed at run time is used here at two different types, which compiled code "
            "cannot do; define it once for each type, or as a function"
        )
        raise CompileError(message, evaluator.emitter.span) from None
    remove_dead_code(closed)
    if os.environ.get("COREPL_CHECK"):
        check(closed)
    return closed


def _closure(code: Code | Builtin, copies: Copies | None, parts: Sequence[Value]) -> Node:
    """Its parts are what it captures, then the arguments that it has been given."""
    return Node(CLOSURE, (code, copies), tuple(parts))


class _Evaluator:
    def __init__(self, program: Program, default_method: str) -> None:
        self.program = program
        self.emitter = Emitter()
        self.control = Control(self.emitter)
        self.folding = Folding(self.emitter, self.control)
        self.calls = Calls(self.emitter)
        self.inference = inference.Inference(
            self.emitter, self.calls, self.apply, lambda name: self.atom(name, {}), default_method
        )
        self.in_library = False
        self.free = FreeVariables()
        self.codes: dict[Stmt | Function, list[Code]] = {}
        self.globals: dict[Global, Value] = {}
        self.shared: dict[Hashable, Copies] = {}
        self.onces: dict[Hashable, Copy] = {}
        self.stored_types: dict[Slot | External, Type] = {}
        self.handlers: dict[str, Callable[[Stmt, list[Value], Env], Value]] = {
            name.removeprefix("op_"): getattr(self, name) for name in dir(self) if name[:3] == "op_"
        }

    def run(self) -> Program:
        main = Copy(
            Function("main", Block([], [], [])), [Type() for _ in self.program.main.results], []
        )
        self.calls.define(main, [], None, lambda: self.results(self.program.main, {}))
        self.calls.finish()
        return Program(main.function.body, self.program.library, self.program.externals)

    # Blocks and atoms

    def atom(self, atom: Atom, env: Env) -> Value:
        if type(atom) is Var:
            return env[atom]
        if type(atom) is Const:
            value = atom.value
            if type(value) is str:
                return make_string(value)
            return UNIT if type(value) is tuple else value
        if type(atom) is Builtin:
            return _closure(atom, None, ())
        assert type(atom) is Global
        if atom in self.globals:
            return self.globals[atom]
        written = len(self.emitter.scope.stmts)
        value = self.block(self.program.library(atom), {})
        if len(self.emitter.scope.stmts) == written:
            self.globals[atom] = value
        return value

    def results(self, block: Block, env: Env) -> list[Value]:
        emitter, handlers = self.emitter, self.handlers
        caller = emitter.span
        self.control.steps += len(block.stmts)
        if self.control.steps > MOST_STEPS:
            message = f"the program is too large: specialising it takes over {MOST_STEPS:,} steps"
            raise CompileError(message, caller)
        for stmt in block.stmts:
            emitter.span = stmt.span or caller
            args = [env[a] if type(a) is Var else self.atom(a, env) for a in stmt.args]
            handler = handlers.get(stmt.op)
            if handler is not None:
                value = handler(stmt, args, env)
            elif stmt.op in DISTRIBUTION_OPS:
                value = emit_distribution_op(emitter, stmt.op, stmt.attr, args)
            else:
                value = self.folding.primitive(stmt.op, args, stmt.attr)
            if len(stmt.results) == 1:
                _bind(env, stmt.results[0], value, stmt.span is not None)
            else:
                assert type(value) is Node
                for result, part in zip(stmt.results, value.parts, strict=False):
                    _bind(env, result, part, stmt.span is not None)
        emitter.span = caller
        return [self.atom(atom, env) for atom in block.results]

    def block(self, block: Block, env: Env) -> Value:
        return _packed(self.results(block, env))

    # Statements, which give a tuple unless they bind one result

    def op_copy(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return _packed(args)

    def op_record(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return make_record(dict(zip(stmt.attr, args, strict=True)))

    def op_project(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return self.folding.project(args[0], stmt.attr)

    def op_update(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        record, changes = args[0], dict(zip(stmt.attr, args[1:], strict=True))
        if type(record) is Node:
            return make_record(dict(zip(record.tag, record.parts, strict=True)) | changes)
        # Its other fields may not be known yet.
        assert type(record) is Var
        fields = [self.emitter.reify(value) for value in changes.values()]
        for label, field in zip(changes, fields, strict=True):
            unify(record.type.part(RECORD, label), type_of(field))
        return self.emitter.emit("update", [record.type], [record, *fields], stmt.attr)[0]

    def op_sequence(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return Node(SEQUENCE, None, tuple(args))

    def op_construct(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return Node(VARIANT, stmt.attr, (args[0],))

    def op_distribution(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        if stmt.attr == "Empirical":
            return self.inference.empirical(args[0])
        return Node(VARIANT, family_constructor(stmt.attr), (make_tuple(args),))

    def op_infer(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return self.inference.infer(stmt, args[0], args[1:])

    def op_launch(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        captured = list(map(self.emitter.reify, args))
        return self.inference.launch(stmt.attr, captured, stmt.attr.launched.copy())

    def op_is(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return self.folding.is_case(args[0], stmt.attr)

    def op_payload(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return self.folding.payload(args[0], stmt.attr)

    def op_fail(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        raise self.emitter.fail(args[0])

    def op_if(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        then, otherwise = stmt.blocks
        return self.control.branch(
            args[0], lambda: self.block(then, env), lambda: self.block(otherwise, env)
        )

    def op_for(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        body = stmt.blocks[0]

        def step(state: Value, index: Value) -> Value:
            assert type(state) is Node
            for param, value in zip(body.params, (index, *state.parts), strict=True):
                _bind(env, param, value, True)
            return make_tuple(self.results(body, env))

        final = self.control.loop(args[0], make_tuple(args[1:]), step)
        assert type(final) is Node
        return _packed(final.parts)

    def op_create(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        body = stmt.blocks[0]

        def item(index: Value) -> Value:
            _bind(env, body.params[0], index, True)
            return self.block(body, env)

        return self.control.create(args[0], item)

    def op_weighed(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return self.weighed(lambda: self.block(stmt.blocks[0], env))

    def op_lambda(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        if stmt not in self.codes:
            self.codes[stmt] = [lambda_code(stmt, self.free)]
        code = self.codes[stmt][0]
        return _closure(code, None, [env[var] for var in code.captures])

    def op_letrec(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        if stmt not in self.codes:
            self.codes[stmt] = letrec_codes(stmt, self.free)
        captured = [env[var] for var in self.codes[stmt][0].captures]
        return _packed([_closure(code, None, captured) for code in self.codes[stmt]])

    def op_apply(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        self.in_library = stmt.span is None
        return self.apply(args[0], args[1:])

    def op_call(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        function = stmt.attr
        if function not in self.codes:
            self.codes[function] = [function_code(function)]
        code = self.codes[function][0]
        return _packed(self.call_copy(code, self.shared.setdefault(code, Copies()), args))

    def op_once(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return self.once(stmt.attr, lambda: self.block(stmt.attr.body, {}))

    def op_external(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        if stmt.attr not in self.stored_types:
            self.stored_types[stmt.attr] = stmt.attr.type.copy()
        return self.emitter.pure("external", self.stored_types[stmt.attr], [], stmt.attr)

    def op_getGlobal(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        stored = self.stored_types.setdefault(stmt.attr, Type())
        return self.emitter.pure("getGlobal", stored, [], stmt.attr)

    def op_setGlobal(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        value = self.emitter.reify(args[0])
        unify(type_of(value), self.stored_types.setdefault(stmt.attr, Type()))
        self.emitter.emit("setGlobal", [], [value], stmt.attr)
        return UNIT

    # Functions

    def apply(self, function: Value, args: Sequence[Value]) -> Value:
        while args:
            if type(function) is Var:
                function = self.calls.call_unknown(
                    function, args[0], lambda f, x: self.apply(f, [x])
                )
                args = args[1:]
                continue
            assert type(function) is Node
            code, copies = function.tag
            wanted = len(function.parts) + self.missing(function)
            values = [*function.parts, *args]
            if len(values) < wanted:
                return _closure(code, copies, values)
            values, args = values[:wanted], values[wanted:]
            if type(code) is Builtin:
                function = self.builtin(code.name, values)
            else:
                function = self.enter(code, copies, values)
        return function

    def enter(self, code: Code, copies: Copies | None, values: list[Value]) -> Value:
        if copies is not None and (code.recursive or not code.siblings):
            return self.call_copy(code, copies, values)[0]
        if (
            code.copied_statements > max(_COPYING_LIMIT, _ALWAYS_COPIED * code.copies)
            and code.copies > 1
        ):
            shared = self.shared.setdefault((code, *self.fingerprints(values)), copies or Copies())
            return self.call_copy(code, shared, values)[0]
        written = len(self.emitter.definitions)
        if code.recursive:
            result: Value = self.call_copy(code, Copies(), values)[0]
        else:
            result = self.inline(code, copies, values)[0]
        if code.is_users or code.recursive:
            code.copies += 1
            code.copied_statements += len(self.emitter.definitions) - written
        return result

    def fingerprints(self, values: list[Value]) -> list[Hashable]:
        return [
            fingerprint(type_of(self.emitter.reify(leaf)))
            for value in values
            for leaf in shapes.leaves(shapes.code_only(value), value)
        ]

    def inline(self, code: Code, copies: Copies | None, values: list[Value]) -> list[Value]:
        captured = values[: len(code.captures)]
        env: Env = {var: _closure(other, copies, captured) for var, other in code.siblings.items()}
        for var, value in zip((*code.captures, *code.body.params), values, strict=True):
            _bind(env, var, value, code.is_users)
        return self.results(code.body, env)

    def call_copy(self, code: Code, copies: Copies, values: list[Value]) -> list[Var]:
        # Library code that many lines share can blame none of them.
        span = self.emitter.span if code.recursive or (code.is_users and not code.apart) else None
        return self.calls.call_copy(
            code, copies, values, span, lambda inner: self.inline(code, copies, inner)
        )

    # Builtins

    def builtin(self, name: str, args: list[Value]) -> Value:
        if name in NAMED:
            return self.folding.primitive(name, args[1:], constant_text(args[0]))
        if name in PRIMITIVES:
            attr = LOOSE if self.in_library and name in _MAY_BE_LOOSE else None
            return self.folding.primitive(name, args[: len(PRIMITIVES[name].params)], attr)
        if name == "logObserve" or name in ("observe", "cancel"):
            return self.with_distribution(name, args[1], args[:1])
        if name in DISTRIBUTION_OPS:
            return self.with_distribution(name, args[0], [])
        if name in inference.ARITIES:
            return self.inference.builtin(name, args)
        return self.special(name, args)

    def special(self, name: str, args: list[Value]) -> Value:
        first = args[0]
        match name:
            case "loop":
                return self.control.loop(first, args[1], lambda *given: self.apply(args[2], given))
            case "create":
                return self.control.create(first, lambda index: self.apply(args[1], [index]))
            case "error":
                raise self.emitter.fail(first)
            case "show":
                return self.folding.primitive("pureHost", args, "show")
            case "weighed":
                return self.weighed(lambda: self.apply(first, [UNIT]))
            case "once":
                return self.once(shapes.key(first), lambda: self.apply(first, [UNIT]))
            case "outlined":
                assert type(first) is Node
                code = first.tag[0]
                code.apart = not code.is_users
                return _closure(code, self.shared.setdefault(code, Copies()), first.parts)
            case "equal":
                return self.folding.equal(first, args[1])
            case "abi":
                return ABI[constant_text(first) or ""]
            case "addressOf":
                assert type(first) is Node
                integers = [SCALAR[INT]] * ADDRESS_ARGUMENTS
                return self.entry("addressOf", first, [], integers, SCALAR[INT])
            case "particleCode":
                state = self.emitter.reify(first)
                return self.entry(
                    "particleCode", args[1], [state], [type_of(state)], type_of(state)
                )
            case "isConstant":
                return first.constant if type(first) is Node else type(first) is not Var
            case "unsafeCoerce":
                return first
        raise NotImplementedError(name)

    def with_distribution(self, op: str, distribution: Value, rest: list[Value]) -> Value:
        if type(distribution) is Var:
            return self.calls.dispatch(
                distribution, rest, lambda case, inner: self.with_distribution(op, case, inner)
            )
        assert type(distribution) is Node
        parameters = distribution.parts[0]
        assert type(parameters) is Node
        return emit_distribution_op(
            self.emitter, op, distribution.tag.name, [*parameters.parts, *rest]
        )

    def weighed(self, run: Callable[[], Value]) -> Value:
        emitter = self.emitter
        scope = emitter.new_scope()
        try:
            with emitter.inside(scope):
                run()
        except Diverged:
            emitter.scope.stmts += scope.stmts
            raise
        weights = [stmt for stmt in scope.stmts if stmt.op not in PRIMITIVES or stmt.op == "weight"]
        if any(stmt.op != "weight" and not _is_guard(stmt) for stmt in weights):
            return emitter.emit("weighed", [SCALAR[FLOAT]], [], None, [Block([], scope.stmts, [])])[
                0
            ]
        # In straight-line code it is a plain sum.
        emitter.scope.stmts += [stmt for stmt in scope.stmts if stmt.op != "weight"]
        total: Value = 0.0
        for stmt in weights:
            if stmt.op == "weight":
                amount = stmt.args[0] if type(stmt.args[0]) is Var else self.atom(stmt.args[0], {})
                total = self.folding.primitive("addf", [total, amount], LOOSE)
        return total

    def entry(
        self, op: str, code: Value, args: list[Atom], params: list[Type], result: Type
    ) -> Var:
        """The address of native code made from a function that captures no variable."""
        identity = (op, shapes.key(code), *args)
        copy = self.onces.get(identity)
        if copy is None:
            copy = self.onces[identity] = Copy(Function(op, Block([], [], [])), [result], [])
            variables = [Var("", param) for param in params]
            assert type(code) is Node
            given = variables if op != "addressOf" else variables[: self.missing(code)]
            self.calls.define(copy, variables, None, lambda: [self.apply(code, given)])
        return self.emitter.pure(op, SCALAR[INT], args, copy.function)

    def missing(self, function: Node) -> int:
        """How many more arguments it takes."""
        code = function.tag[0]
        if type(code) is Builtin:
            return _ARITIES[code.name] - len(function.parts)
        return len(code.captures) + len(code.body.params) - len(function.parts)

    def once(self, identity: Hashable, compute: Callable[[], Value]) -> Value:
        copy = self.onces.get(identity)
        if copy is None:
            copy = self.onces[identity] = Copy(Function("once", Block([], [], [])), [Type()], [])
            self.calls.define(copy, [], None, lambda: [compute()])
        return self.emitter.pure("once", copy.result_types[0], [], copy.function)


def _is_guard(stmt: Stmt) -> bool:
    """A check that fails or does nothing."""
    return stmt.op == "if" and all(not b.stmts or b.stmts[-1].op == "fail" for b in stmt.blocks)


def _bind(env: Env, var: Var, value: Value, named_by_user: bool) -> None:
    env[var] = value
    if named_by_user and var.name and type(value) is Var and not value.name:
        value.name = var.name


def _packed(values: Sequence[Any]) -> Value:
    return values[0] if len(values) == 1 else make_tuple(list(values))
