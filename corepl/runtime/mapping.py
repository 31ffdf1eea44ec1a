"""Address space for a run. It is reserved generously and backed by memory only once touched."""

import ctypes
import mmap
import os
import weakref

from corepl.errors import ModelFault

_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_ssize_t]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
_NO_RESERVE = 0x4000 if os.uname().sysname == "Linux" else 0


class Mapping:
    """Zeroed memory that lasts as long as this object."""

    def __init__(self, size: int, huge_pages: bool = False) -> None:
        self.size = _whole_pages(size)
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE
        self.address: int = _libc.mmap(
            None, self.size, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0
        )
        if self.address == -1:
            raise ModelFault("out of memory: the system refused the address space for this run")
        self.release = weakref.finalize(self, _libc.munmap, self.address, self.size)
        if huge_pages and hasattr(mmap, "MADV_HUGEPAGE"):
            _libc.madvise(self.address, self.size, mmap.MADV_HUGEPAGE)

    def shrink(self, size: int) -> None:
        size = _whole_pages(size)
        self.release.detach()
        _libc.munmap(self.address + size, self.size - size)
        self.size = size
        self.release = weakref.finalize(self, _libc.munmap, self.address, size)


def _whole_pages(size: int) -> int:
    return max(1, -(-size // mmap.PAGESIZE)) * mmap.PAGESIZE
