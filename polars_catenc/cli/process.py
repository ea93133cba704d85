"""Process-wide settings, which the command may change and a library may not."""

import atexit
import ctypes
import gc
import os
import sys

import polars as pl

# Parameters of glibc's mallopt.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def configure_process(is_build: bool) -> None:
    """Call it once, before the command starts any thread or query."""
    atexit.register(gc.freeze)  # The interpreter's final garbage collections would take 0.1 s.
    _limit_polars_buffers(is_build)
    _limit_retained_memory()


def release_freed_memory() -> None:
    """Lowers peak memory: glibc retains what NumPy frees, and Polars' allocator cannot reuse it."""
    _call_glibc("malloc_trim", 0)


def _limit_polars_buffers(is_build: bool) -> None:
    """Polars reads many batches ahead of the encoding, which is the slower stage. That only takes memory."""
    os.environ.setdefault("POLARS_ROW_GROUP_PREFETCH_SIZE", str(pl.thread_pool_size()))
    os.environ.setdefault("POLARS_DEFAULT_LINEARIZER_BUFFER_SIZE", "1")
    os.environ.setdefault("POLARS_DEFAULT_DISTRIBUTOR_BUFFER_SIZE", "1")
    os.environ.setdefault("POLARS_IDEAL_MORSEL_SIZE", str(2**16))
    if is_build:  # It also holds sums and tables for each fold, so it reads fewer files at once.
        os.environ.setdefault("POLARS_MAX_CONCURRENT_SCANS", str(max(pl.thread_pool_size() - 1, 1)))
    pl.Config.reload_env_vars()


def _limit_retained_memory() -> None:
    """By default, glibc retains freed blocks of up to 32 MB, separately for each thread."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)
    _call_glibc("mallopt", _M_MMAP_THRESHOLD, 5 << 20)  # above a batch's arrays and a block of CSV
    _call_glibc("mallopt", _M_TRIM_THRESHOLD, 16 << 20)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
