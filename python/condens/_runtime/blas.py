"""Keeps BLAS on one thread during a search, or a run of small solves.

Its idle threads spin after each small product, and so take the cores from the core's own threads.
Each step of L-BFGS-B wakes them: without the limit a fit takes two to seven times the CPU time.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
# The limit holds for the whole process, so only the last of several threads may lift it.
_lock, _limit, _holders = Lock(), ExitStack(), 0


@contextmanager
def serial_blas() -> Iterator[None]:
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
