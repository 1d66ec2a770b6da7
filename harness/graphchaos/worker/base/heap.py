"""Arranges a template's memory so that forks cost less. It changes no object.

Nearly half of a small trial's CPU is the kernel's: it maps, copies and frees the fork's pages.
"""

from __future__ import annotations

import ctypes
import itertools
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MADV_COLLAPSE = 25  # From Linux 6.1. An older kernel refuses it.
_HUGE_PAGE_SIZE = Path("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size")
_MOST_BYTES = 128 << 20  # What is moved is no longer shared with the template's parent.


def arrange_for_forks() -> None:
    with suppress(OSError):  # Only Linux has these files.
        smaps, libc = Path("/proc/self/smaps").read_bytes(), ctypes.CDLL(None)
        # Each entry that a fork pushed out of this cache would write to the page of an old name.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        _fill_holes(libc)
        size = int(_HUGE_PAGE_SIZE.read_bytes())
        # One at a time, since the kernel gives up at the first that is empty.
        for page in itertools.islice(huge_pages(smaps, size), _MOST_BYTES // size):
            libc.madvise(ctypes.c_size_t(page), ctypes.c_size_t(size), _MADV_COLLAPSE)


def _fill_holes(libc: ctypes.CDLL) -> None:
    """A fork then allocates side by side, and does not copy a page for each hole that it uses."""
    libc.malloc.restype = libc.sbrk.restype = ctypes.c_size_t
    end = libc.sbrk(ctypes.c_ssize_t(0))
    for size in (1 << 16, 1 << 12, 1 << 9, 24):
        while 0 < libc.malloc(ctypes.c_size_t(size)) < end:
            pass


def huge_pages(smaps: bytes, size: int) -> Iterator[int]:
    """Where one fits in a heap that is mostly in use. A stack or a reserve would only grow."""
    start = end = 0
    is_heap = False
    for name, *values in map(bytes.split, smaps.splitlines()):
        if not name.endswith(b":"):
            start, end = (int(address, 16) for address in name.split(b"-"))
            is_heap = values[0] == b"rw-p" and values[3] == b"0"  # No file is behind it.
        elif name == b"Anonymous:" and is_heap and int(values[0]) * 1024 > (end - start) / 2:
            yield from range(start + -start % size, end - size + 1, size)
