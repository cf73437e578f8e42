"""How many threads a call uses, and the one way in which Python code runs on them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from .. import _core
from .checks import whole_number

Block = TypeVar("Block")
Done = TypeVar("Done")
_MOST_BLOCKS_HELD = 16


def set_threads(threads: int | None) -> None:
    """Limit the threads of later calls in this process. No answer depends on their number.

    ``None`` restores the default: ``BORROWSTAT_THREADS``, else ``OMP_NUM_THREADS`` (which job
    schedulers and process pools set), else every core that the process may use.

    >>> bs.set_threads(1)
    >>> bs.get_threads()
    1
    >>> bs.set_threads(None)
    """
    _core.set_threads(_default() if threads is None else whole_number(threads, "threads", 1))


def get_threads() -> int:
    """The most threads that a call will use.

    >>> bs.get_threads() >= 1
    True
    """
    return _core.get_threads()


def ordered_map(work: Callable[[Block], Done], blocks: Iterable[Block]) -> Iterator[Done]:
    """`work` of each block, in order, on several threads. Only a few blocks are held at a time."""
    if (threads := min(get_threads(), _MOST_BLOCKS_HELD)) == 1:
        yield from map(work, blocks)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pending: deque[Future[Done]] = deque()
    # The pool lives only as long as the call, so a fork inherits no threads from it.
    with ThreadPoolExecutor(threads) as pool:
        for block in blocks:
            pending.append(pool.submit(work, block))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _default() -> int:
    if own := os.environ.get("BORROWSTAT_THREADS", "").strip():
        return whole_number(int(own) if own.isdecimal() else own, "BORROWSTAT_THREADS", 1)
    shared = os.environ.get("OMP_NUM_THREADS", "").strip()
    cores = _core.allowed_cores()
    return min(cores, int(shared) or cores) if shared.isdecimal() else cores


set_threads(None)
