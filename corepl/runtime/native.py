"""Loaded machine code, and the blocks of words through which Python talks to it."""

import ctypes
from functools import lru_cache

from corepl.core.abi import ADDRESS_ARGUMENTS, CONTEXT_BYTES, WORD, bits_float, float_bits
from corepl.core.structs import struct
from corepl.runtime import bundle, jit
from corepl.runtime.bundle import DATA, ENTRY, LINKS, SETUP

NativeFunction = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * (1 + ADDRESS_ARGUMENTS))


def words_at(address: int, count: int) -> "ctypes.Array[ctypes.c_int64]":
    return (ctypes.c_int64 * count).from_address(address)


class Fields:
    """A struct of the library, such as "Context" or "Request", at some address."""

    def __init__(self, name: str, address: int, owner: object = None) -> None:
        self._fields, self.address, self._owner = struct(name).fields, address, owner

    @classmethod
    def new(cls, name: str, **values: float) -> "Fields":
        """One in memory of its own, whose other fields are zero."""
        memory = (ctypes.c_int64 * (struct(name).size // WORD))()
        return cls(name, ctypes.addressof(memory), memory).update(**values)

    def _word(self, label: str) -> ctypes.c_int64:
        return ctypes.c_int64.from_address(self.address + self._fields[label].offset)

    def __getitem__(self, label: str) -> int:
        return self._word(label).value

    def real(self, label: str) -> float:
        return bits_float(self[label])

    def __setitem__(self, label: str, value: float) -> None:
        is_real = self._fields[label].type == "Float"
        self._word(label).value = float_bits(value) if is_real else int(value)

    def update(self, **values: float) -> "Fields":
        for label, value in values.items():
            self[label] = value
        return self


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
