"""Loaded machine code, and the blocks of words through which Python talks to it."""

import ctypes
from functools import lru_cache

from corepl.core.abi import ABI, ADDRESS_ARGUMENTS, CONTEXT_BYTES, WORD
from corepl.runtime import bundle, jit
from corepl.runtime.bundle import DATA, ENTRY, LINKS, SETUP

NativeFunction = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * (1 + ADDRESS_ARGUMENTS))


def words_at(address: int, count: int) -> "ctypes.Array[ctypes.c_int64]":
    return (ctypes.c_int64 * count).from_address(address)


class Fields:
    """A structure of `core/abi.py`, such as "context" or "request"."""

    def __init__(self, structure: str, address: int) -> None:
        self._structure, self.address = structure, address

    def _word(self, name: str) -> ctypes.c_int64:
        return ctypes.c_int64.from_address(self.address + ABI[f"{self._structure}.{name}"])

    def __getitem__(self, name: str) -> int:
        return self._word(name).value

    def __setitem__(self, name: str, value: int) -> None:
        self._word(name).value = value


class Library:
    """A program's pieces, loaded and linked. They stay in memory for as long as this lives."""

    def __init__(self, code: bytes) -> None:
        pieces = bundle.unpack(code)
        self._loaded = jit.load(
            (piece.code, ([ENTRY] if number else [SETUP, DATA]) + ([LINKS] if piece.links else []))
            for number, piece in enumerate(pieces)
        )
        first, *others = self._loaded
        self.setup: int = first[SETUP]
        data = first[DATA]
        bases = {None: 0} | dict(enumerate([data, *(other[ENTRY] for other in others)]))
        for piece, loaded in zip(pieces, self._loaded, strict=True):
            if piece.links:
                table = words_at(loaded[LINKS], len(piece.links))
                table[:] = [bases[link.piece] + link.offset for link in piece.links]
        # The first word says where the list of words that hold addresses is.
        listing = data + WORD * words_at(data, 1)[0]
        words = words_at(data, (listing - data) // WORD)
        for position in words_at(listing + WORD, words_at(listing, 1)[0]):
            words[position] += data


class Driver(Library):
    def __init__(self, code: bytes) -> None:
        super().__init__(code)
        context, entry = ctypes.create_string_buffer(CONTEXT_BYTES), ctypes.c_int64()
        NativeFunction(self.setup)(ctypes.addressof(context), ctypes.addressof(entry), 0, 0, 0, 0)
        self.run = NativeFunction(entry.value)


load_driver = lru_cache(maxsize=4)(Driver)
