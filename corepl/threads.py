"""Threads with stacks of a chosen size."""

import threading
from collections.abc import Callable

from corepl.errors import CoreplError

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
