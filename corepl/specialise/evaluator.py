"""Evaluates open Core as far as it is known, and writes the rest as closed Core."""

import os
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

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
    walk,
)
from corepl.core.types import RECORD, SEQUENCE, VARIANT, Clash, Type, fingerprint, unify
from corepl.core.values import (
    UNIT,
    Node,
    Value,
    family_constructor,
    make_record,
    make_string,
    make_tuple,
)
from corepl.errors import CompileError
from corepl.specialise import inference, shapes, structs
from corepl.specialise.builtins import Builtins, closure, missing
from corepl.specialise.calls import Calls, Copies, Copy
from corepl.specialise.code import Code, function_code, lambda_code, letrec_codes
from corepl.specialise.control import Control
from corepl.specialise.dead_code import remove_dead_code
from corepl.specialise.distributions import emit_distribution_op
from corepl.specialise.emitter import Emitter
from corepl.specialise.equality import Equality
from corepl.specialise.folding import Folding

# Specialising may take this many steps, and some more for each statement of the program.
MOST_STEPS = 300_000
_STEPS_PER_STATEMENT = 100

# A function is shared, not copied again, once its copies add up to this many statements.
_COPYING_LIMIT = 2_000
_ALWAYS_COPIED = 40

Env = dict[Var, Value]


def specialise(program: Program, default_method: str = "auto") -> Program:
    """Turns open Core into closed Core. `default_method` is what `infer (Default ())` means."""
    for wary in (False, True):
        evaluator = _Evaluator(program, default_method, wary)
        try:
            closed = evaluator.run()
        except Clash as clash:
            span = clash.span
        else:
            remove_dead_code(closed)
            if os.environ.get("COREPL_CHECK"):
                check(closed)
            return closed
        finally:
            # It refers to itself. This frees the old program now, at a fraction of what Python's
            # collector would take to find it.
            vars(evaluator).clear()
    message = (
        "a value computed at run time is used here at two different types, which compiled code "
        "cannot do; define it once for each type, or as a function"
    )
    raise CompileError(message, span)


class _Evaluator:
    def __init__(self, program: Program, default_method: str, wary: bool) -> None:
        self.program = program
        self.emitter = Emitter(wary)
        self.control = Control(self.emitter)
        self.folding = Folding(self.emitter, self.control)
        self.calls = Calls(self.emitter)
        self.inference = inference.Inference(
            self.emitter, self.calls, self.apply, self.library, default_method
        )
        self.equality = Equality(self.folding, self.calls, self.apply, self.library)
        self.builtins = Builtins(
            self.folding, self.calls, self.inference, self.equality, self.apply
        )
        self.in_library = False
        self.free = FreeVariables()
        self.codes: dict[Stmt | Function, list[Code]] = {}
        self.globals: dict[Global, Value] = {}
        self.shared: dict[Hashable, Copies] = {}
        self.stored_types: dict[Slot | External, Type] = {}
        self.handlers: dict[str, Callable[[Stmt, list[Value], Env], Value]] = {
            name.removeprefix("op_"): getattr(self, name) for name in dir(self) if name[:3] == "op_"
        }

    @cached_property
    def most_steps(self) -> int:
        size = sum(1 for body in self.program.bodies() for _ in walk(body))
        return MOST_STEPS + _STEPS_PER_STATEMENT * size

    def run(self) -> Program:
        main = Copy(
            Function("main", Block([], [], [])), [Type() for _ in self.program.main.results]
        )

        def results() -> list[Value]:
            values = self.results(self.program.main, {})
            # The last line is to blame if they cannot be stored.
            self.emitter.span = next(
                (s.span for s in self.program.main.stmts[::-1] if s.span), None
            )
            return values

        self.calls.define(main, [], None, results)
        self.calls.finish()
        self.equality.finish()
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
            return closure(atom, None, ())
        assert type(atom) is Global
        return self.library(atom)

    def library(self, name: Global) -> Value:
        if (known := self.globals.get(name)) is not None:
            return known
        written = len(self.emitter.scope.stmts)
        value = self.block(self.program.library(name), {})
        if len(self.emitter.scope.stmts) == written:
            self.globals[name] = value
        return value

    def results(self, block: Block, env: Env) -> list[Value]:
        emitter, handlers = self.emitter, self.handlers
        caller = emitter.span
        self.control.steps += len(block.stmts)
        if self.control.steps > MOST_STEPS and self.control.steps > self.most_steps:
            message = f"the program is too large: inlining takes over {self.most_steps:,} steps"
            raise CompileError(message, caller)
        for stmt in block.stmts:
            emitter.span = stmt.span or caller
            args = []  # a comprehension would cost a call
            for atom in stmt.args:
                args.append(env[atom] if type(atom) is Var else self.atom(atom, env))
            handler = handlers.get(stmt.op)
            if handler is not None:
                value = handler(stmt, args, env)
            elif stmt.op in DISTRIBUTION_OPS:
                value = emit_distribution_op(emitter, stmt.op, stmt.attr, args)
            else:
                value = self.folding.primitive(stmt.op, args, stmt.attr)
            if len(stmt.results) == 1:
                env[stmt.results[0]] = value
                if stmt.span:
                    _bind(env, stmt.results[0], value, True)
            elif stmt.results:
                assert type(value) is Node
                for result, part in zip(stmt.results, value.parts, strict=False):
                    _bind(env, result, part, stmt.span is not None)
        emitter.span = caller
        return [env[a] if type(a) is Var else self.atom(a, env) for a in block.results]

    def block(self, block: Block, env: Env) -> Value:
        return _packed(self.results(block, env))

    # Statements, which give a tuple unless they bind one result

    def op_copy(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return _packed(args)

    def op_record(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return make_record(dict(zip(stmt.attr, args, strict=True)))

    def op_project(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        if structs.is_field(args[0], stmt.attr):
            return self.builtins.structs.read(args[0], stmt.attr)
        return self.emitter.project(args[0], stmt.attr)

    def op_update(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        record, changes = args[0], dict(zip(stmt.attr, args[1:], strict=True))
        if structs.struct_name(record):
            for label, value in changes.items():
                self.builtins.structs.write(record, label, value)
            return record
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
        return self.builtins.weighed(lambda: self.block(stmt.blocks[0], env))

    def op_lambda(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        if stmt not in self.codes:
            self.codes[stmt] = [lambda_code(stmt, self.free)]
        code = self.codes[stmt][0]
        return closure(code, None, [env[var] for var in code.captures])

    def op_letrec(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        if stmt not in self.codes:
            self.codes[stmt] = letrec_codes(stmt, self.free)
        captured = [env[var] for var in self.codes[stmt][0].captures]
        return _packed([closure(code, None, captured) for code in self.codes[stmt]])

    def op_apply(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        # A builtin that the user passed to the library is still the user's.
        self.in_library = stmt.span is None and type(stmt.args[0]) is Builtin
        return self.apply(args[0], args[1:])

    def op_call(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        function = stmt.attr
        if function not in self.codes:
            self.codes[function] = [function_code(function)]
        code = self.codes[function][0]
        return _packed(self.call_copy(code, self.shared.setdefault(code, Copies()), args))

    def op_once(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        return self.builtins.once(stmt.attr, lambda: self.block(stmt.attr.body, {}))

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
        self.emitter.emit(stmt.op, [], [value], stmt.attr)
        return UNIT

    op_setStore = op_setGlobal

    def op_getStore(self, stmt: Stmt, args: list[Value], env: Env) -> Value:
        stored = self.stored_types.setdefault(stmt.attr, Type())
        return self.emitter.emit(stmt.op, [stored], [], stmt.attr)[0]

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
            wanted = len(function.parts) + missing(function)
            values = [*function.parts, *args]
            if len(values) < wanted:
                return closure(code, copies, values)
            values, args = values[:wanted], values[wanted:]
            if type(code) is Builtin:
                function = self.builtins.run(code.name, values, self.in_library)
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
        env: Env = {var: closure(other, copies, captured) for var, other in code.siblings.items()}
        for var, value in zip((*code.captures, *code.body.params), values, strict=True):
            _bind(env, var, value, code.is_users)
        return self.results(code.body, env)

    def call_copy(self, code: Code, copies: Copies, values: list[Value]) -> list[Var]:
        # Library code that many lines share can blame none of them.
        span = self.emitter.span if code.recursive or (code.is_users and not code.apart) else None
        return self.calls.call_copy(
            code, copies, values, span, lambda inner: self.inline(code, copies, inner)
        )


def _bind(env: Env, var: Var, value: Value, named_by_user: bool) -> None:
    env[var] = value
    if named_by_user and var.name and type(value) is Var and not value.name:
        value.name = var.name


def _packed(values: Sequence[Any]) -> Value:
    return values[0] if len(values) == 1 else make_tuple(list(values))
