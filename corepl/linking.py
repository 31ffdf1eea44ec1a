"""Makes machine code of a lowered program, compiling only the pieces that are not in the cache."""

import functools
import hashlib
from pathlib import Path

import llvmlite

from corepl import paths
from corepl.backend import Lowered
from corepl.runtime import bundle, jit

KEPT_PIECES = 4096
# In bytes. Only a model's own piece, with much data in it, is larger.
_LARGEST_KEPT = 1 << 18


def link(lowered: Lowered, cpu: str) -> bytes:
    """All the code that the program needs, in the form of `runtime/bundle.py`."""
    pieces = [bundle.CompiledPiece(_compiled(text, cpu), links) for text, links in lowered.pieces]
    paths.trim_cache("piece-", KEPT_PIECES)
    return bundle.pack(pieces)


@functools.cache
def _code_generator() -> str:
    """What machine code depends on, besides the IR and the processor."""
    return f"{llvmlite.__version__} {jit.process_triple()} {paths.digest(Path(jit.__file__))}"


def _compiled(text: str, cpu: str) -> bytes:
    key = hashlib.sha256(f"{_code_generator()}\0{cpu}\0{text}".encode()).hexdigest()
    name = f"piece-{key[:32]}"
    code = paths.read_cache(name, key)
    if code is None:
        code = jit.compile_ir(text, cpu)
        if len(code) <= _LARGEST_KEPT:
            paths.write_cache(name, code, key)
    return code
