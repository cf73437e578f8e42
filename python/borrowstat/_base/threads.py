"""How many threads the core uses."""

import os

from .. import _core
from .checks import whole_number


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


def _default() -> int:
    if own := os.environ.get("BORROWSTAT_THREADS", "").strip():
        return whole_number(int(own) if own.isdecimal() else own, "BORROWSTAT_THREADS", 1)
    shared = os.environ.get("OMP_NUM_THREADS", "").strip()
    cores = _core.allowed_cores()
    return min(cores, int(shared) or cores) if shared.isdecimal() else cores


set_threads(None)
