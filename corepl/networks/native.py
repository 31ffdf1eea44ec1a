"""Compiles the join-tree engine with Numba, and keeps the code in corepl's cache."""

import functools
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

import numba
from numba.core import caching, compiler, serialize

from corepl import paths
from corepl.errors import CoreplError
from corepl.threads import interruptibly

_Function = TypeVar("_Function", bound=Callable[..., object])

_NATIVE_FILES = ("arithmetic.py", "native.py", "records.py", "scheduling.py")


class _Decorator(Protocol):
    def __call__(self, function: _Function) -> _Function: ...


def _compiler(**options: Any) -> _Decorator:
    """Numba's decorator, without reference counts.

    Those would cost more than the work, so no function may allocate.
    """
    options |= {"_nrt": False, "no_cfunc_wrapper": True}
    # Sums vectorise only if they may be reordered.
    decorator = numba.njit(error_model="numpy", fastmath={"contract", "reassoc"}, **options)
    return cast(_Decorator, decorator)


# For functions that only native code calls. One that returns a slice has to be inlined.
native = _compiler(no_cpython_wrapper=True)
native_inline = _compiler(inline="always")


class _Cache(caching.NullCache):
    """Keeps Numba's code in corepl's cache.

    Numba's own lies beside the package, trusts what it finds, and fails if it cannot write.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def _entry(self, signature: Any, context: Any) -> tuple[str, str]:
        sources = paths.digest(*(Path(__file__).with_name(name) for name in _NATIVE_FILES))
        target = context.codegen().magic_tuple()
        key = f"{sources} {numba.__version__} {sys.version} {target} {signature}"
        return paths.cache_slot(f"network-{self._name}", key), key

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        stored = paths.read_cache(*self._entry(sig, target_context))
        rebuild: Any = compiler.CompileResult._rebuild
        return stored and rebuild(target_context, *pickle.loads(stored))

    def save_overload(self, sig: Any, cres: Any) -> None:
        name, key = self._entry(sig, cres.target_context)
        dumps: Any = serialize.dumps
        paths.write_cache(name, dumps(cres._reduce()), key)


def native_entry(function: _Function) -> _Function:
    """Compiles and caches a function that Python calls."""
    dispatcher: Any = _compiler(nogil=True)(function)
    dispatcher._cache = _Cache(function.__name__)

    @functools.wraps(function)
    def call(*arguments: object) -> object:
        if dispatcher is function:
            raise CoreplError("queries need Numba's compiler; unset NUMBA_DISABLE_JIT")
        if dispatcher.overloads:
            return dispatcher(*arguments)
        # LLVM works for seconds at a time, and its callbacks would swallow Ctrl-C.
        return interruptibly(lambda: dispatcher(*arguments))

    return cast(_Function, call)
