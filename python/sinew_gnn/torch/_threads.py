"""Taking over the cores from PyTorch's threads.

LLVM's and Intel's OpenMP keep those spinning for 200 ms after each operation, which is longer than most fused passes
take. GNU's, which spins for far less, has no such setting.
"""

from __future__ import annotations

import ctypes
import functools

import torch

# PyTorch runs an operation on its threads if it has more than half as many elements.
PARALLEL_ELEMENTS = 1 << 16


def take_threads() -> int:
    """The number of threads that Sinew may use now. PyTorch's sleep until its next parallel operation."""
    count = torch.get_num_threads()
    if count > 1 and (openmp := _spinning_openmp()) and (milliseconds := openmp.kmp_get_blocktime()):
        # The setting is the calling thread's own, and the others learn of it with their next piece of work.
        try:
            openmp.kmp_set_blocktime(0)
            torch.ones(PARALLEL_ELEMENTS, dtype=torch.float32, device="cpu")
        finally:
            openmp.kmp_set_blocktime(milliseconds)
    return count


@functools.cache
def _spinning_openmp() -> ctypes.CDLL | None:
    library = ctypes.CDLL(torch._C.__file__)
    return library if hasattr(library, "kmp_set_blocktime") else None
