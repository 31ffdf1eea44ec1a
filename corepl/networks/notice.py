"""Explains the pause when the native code is not yet in the cache."""

from typing import TextIO

from numba.core import event


class _Notice(event.Listener):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._given = False

    def on_start(self, _: object) -> None:
        if not self._given:
            print(
                "Compiling the join-tree engine, which later queries will find in the cache...",
                file=self._stream,
            )
        self._given = True

    def on_end(self, _: object) -> None:
        pass


def announce_compilation(stream: TextIO) -> None:
    event.register("numba:compile", _Notice(stream))  # type: ignore[no-untyped-call]
