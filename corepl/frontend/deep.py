"""Room for the compiler to recurse as deeply as programs nest."""

import ctypes
import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from corepl.errors import CompileError
from corepl.threads import start_thread, wait_for

T = TypeVar("T")

STACK_BYTES = 256 << 20
RECURSION_LIMIT = 300_000
# A compiler allocates much and drops little, so frequent collections would double its time.
_ALLOCATIONS_PER_COLLECTION = 1_000_000

_lock = threading.Lock()
_deep_threads: set[threading.Thread] = set()
_usual_settings: tuple[int, tuple[int, int, int]]


@contextmanager
def _interpreter_settings() -> Iterator[None]:
    """Raises Python's recursion limit and collection threshold for a while.

    They hold for the whole process, so the last thread to finish puts them back.
    """
    global _usual_settings
    with _lock:
        if not _deep_threads:
            _usual_settings = sys.getrecursionlimit(), gc.get_threshold()
            sys.setrecursionlimit(max(RECURSION_LIMIT, _usual_settings[0]))
            gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        _deep_threads.add(threading.current_thread())
    try:
        yield
    finally:
        with _lock:
            _deep_threads.remove(threading.current_thread())
            if not _deep_threads:
                sys.setrecursionlimit(_usual_settings[0])
                gc.set_threshold(*_usual_settings[1])


def deep_call(work: Callable[[], T]) -> T:
    """Gives `work()`, run on a thread with a large stack. Calls may nest."""
    if threading.current_thread() in _deep_threads:
        return work()
    results: list[T] = []
    failures: list[BaseException] = []

    def run() -> None:
        try:
            with _interpreter_settings():
                results.append(work())
        except RecursionError:
            failures.append(CompileError("the program is nested too deeply to compile"))
        except BaseException as failure:
            failures.append(failure)

    thread = start_thread(run, STACK_BYTES)
    try:
        wait_for(thread)
    except KeyboardInterrupt:
        # Ctrl-C reaches only the main thread, and a notebook's process lives on after it.
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident or 0), ctypes.py_object(KeyboardInterrupt)
        )
        raise
    if failures:
        raise failures.pop()
    return results[0]
