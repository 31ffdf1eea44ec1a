"""LLVM IR to object code, and object code to addresses, with no C compiler or linker."""

import threading
from collections.abc import Iterable
from functools import cache
from typing import Any

import llvmlite.binding as llvm

# LLVM's time grows faster than the code does. In lines of IR: a longer function is not optimised,
# and past either of the other two, machine code is generated quickly instead of well.
_LONGEST_OPTIMISED = 15_000
_LONGEST_FUNCTION = 40_000
_LONGEST_MODULE = 120_000

# llvmlite's default context is shared by all threads.
_lock = threading.RLock()


@cache
def host_cpu() -> str:
    """The processor as `name:features`, which is how every function here takes a target."""
    return f"{llvm.get_host_cpu_name()}:{llvm.get_host_cpu_features().flatten()}"


def process_triple() -> str:
    return str(llvm.get_process_triple())


def _target_machine(cpu: str, level: int = 2) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, _, features = cpu.partition(":")
    target = llvm.Target.from_triple(process_triple())
    return target.create_target_machine(name, features, opt=level, reloc="pic", codemodel="small")


def _function_lengths(text: str) -> dict[str, int]:
    definitions = text.split("\ndefine ")[1:]
    return {d[d.index("@") + 1 : d.index("(")]: d.count("\n") for d in definitions}


def _optimised(text: str, machine: Any) -> Any:
    module = llvm.parse_assembly(text)
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    module.verify()
    lengths = _function_lengths(text)
    is_vast = sum(lengths.values()) > _LONGEST_MODULE
    for name, length in lengths.items():
        if length > _LONGEST_OPTIMISED or is_vast:
            for attribute in ("noinline", "optnone"):
                module.get_function(name).add_function_attribute(attribute)
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = True
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return module


def optimise_ir(text: str, cpu: str | None = None) -> str:
    with _lock:
        return str(_optimised(text, _target_machine(cpu or host_cpu())))


def compile_ir(text: str, cpu: str | None = None) -> bytes:
    with _lock:
        lengths = _function_lengths(text).values()
        quickly = max(lengths, default=0) > _LONGEST_FUNCTION or sum(lengths) > _LONGEST_MODULE
        machine = _target_machine(cpu or host_cpu(), 0 if quickly else 2)
        return bytes(machine.emit_object(_optimised(text, machine)))


def load(objects: Iterable[tuple[bytes, list[str]]]) -> list[Any]:
    """Loads object files, and maps the symbols given with each to their addresses.

    The code stays loaded for as long as the result lives.
    """
    with _lock:
        # A JIT of their own, since one never frees all that it knew of a file. JITLink keeps a
        # file's sections together; the older linker aborts if they land too far apart.
        jit = llvm.create_lljit_compiler(_target_machine(host_cpu()), use_jit_link=True)
        loaded = []
        for number, (code, symbols) in enumerate(objects):
            builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
            for symbol in symbols:
                builder.export_symbol(symbol)
            loaded.append(builder.link(jit, f"object{number}"))
        return loaded
