"""Starting threads, and waiting for them without becoming deaf to Ctrl-C."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from corepl.errors import CoreplError

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")

# A signal that another thread receives does not wake a waiting one, so none may sleep long.
_POLL_SECONDS = 0.05
_USUAL_STACK_BYTES = 16 << 20

# The size of new stacks is a setting of the whole process.
_lock = threading.Lock()


def start_thread(work: Callable[[], None], stack_bytes: int) -> threading.Thread:
    thread = threading.Thread(target=work, name="corepl", daemon=True)
    with _lock:
        usual_size = threading.stack_size(stack_bytes)
        try:
            thread.start()
        except RuntimeError:
            raise CoreplError("there is not enough memory to start a thread") from None
        finally:
            threading.stack_size(usual_size)
    return thread


def wait_for(thread: threading.Thread) -> None:
    while thread.is_alive():
        thread.join(_POLL_SECONDS)


def result_of(future: "Future[T]") -> T:
    from concurrent.futures import wait

    while not future.done():
        wait([future], _POLL_SECONDS)
    return future.result()


def interruptibly(work: Callable[[], T]) -> T:
    """Runs `work` so that Ctrl-C ends the wait, even in native code that has released the GIL.

    The work goes on unseen until it ends or the caller stops it.
    """
    from concurrent.futures import Future

    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as failure:
            future.set_exception(failure)

    start_thread(run, _USUAL_STACK_BYTES)
    return result_of(future)
