"""Makes the machine code of a model and of the driver, compiling only what is not in the cache."""

import functools
import hashlib
from pathlib import Path

import llvmlite

from corepl import paths
from corepl.backend import Lowered, lower
from corepl.errors import Source
from corepl.frontend import load
from corepl.runtime import bundle, jit
from corepl.specialise import specialise

KEPT_PIECES = 4096
# In bytes. Only a model's own piece, with much data in it, is larger.
_LARGEST_KEPT = 1 << 18


def link(lowered: Lowered, cpu: str) -> bytes:
    """All the code that the program needs, in the form of `runtime/bundle.py`."""
    pieces = [bundle.CompiledPiece(_compiled(text, cpu), links) for text, links in lowered.pieces]
    paths.trim_cache("piece-", KEPT_PIECES)
    return bundle.pack(pieces)


def driver_code(cpu: str) -> bytes:
    """The driver, which is the same for every model."""
    key = paths.fingerprint() + cpu
    name = paths.cache_slot("driver", key)
    code = paths.read_cache(name, key)
    if code is None:
        path = paths.STDLIB / "internal/driver/main.mc"
        program = specialise(load(Source(str(path), path.read_text("utf-8"))).program)
        program.main.stmts = [stmt for stmt in program.main.stmts if stmt.op != "begin"]
        code = link(lower(program, polls=False), cpu)
        paths.write_cache(name, code, key)
    return code


def optimised_ir(lowered: Lowered) -> str:
    """The LLVM module of each piece, one after another."""
    texts = (jit.optimise_ir(text) for text, _ in lowered.pieces)
    return "\n".join(f"; Piece {number}\n{text}" for number, text in enumerate(texts))


@functools.cache
def _code_generator() -> str:
    """What machine code depends on, besides the IR and the processor."""
    return f"{llvmlite.__version__} {jit.process_triple()} {paths.digest(Path(jit.__file__))}"


def _compiled(text: str, cpu: str) -> bytes:
    """The key is all that LLVM is given, so an entry cannot be out of date."""
    key = hashlib.sha256(f"{_code_generator()}\0{cpu}\0{text}".encode()).hexdigest()
    name = f"piece-{key[:32]}"
    code = paths.read_cache(name, key)
    if code is None:
        code = jit.compile_ir(text, cpu)
        if len(code) <= _LARGEST_KEPT:
            paths.write_cache(name, code, key)
    return code
