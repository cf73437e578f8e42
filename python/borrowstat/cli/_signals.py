"""Turns Ctrl-C, SIGTERM and SIGHUP into one exception, so that a run can tidy up."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

_SIGNALS = [signal.Signals[n] for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


class Stopped(BaseException):
    def __init__(self, number: int) -> None:
        self.signal = number


def stopping_on_signals() -> AbstractContextManager[None]:
    has_stopped = False

    def stop(number: int, _: object) -> None:
        nonlocal has_stopped
        # A second signal must not cut the tidying short.
        if not has_stopped:
            has_stopped = True
            raise Stopped(number)

    return _handled_by(stop)


def uninterrupted() -> AbstractContextManager[None]:
    """For the moment in which files change places."""
    return _handled_by(lambda *_: None)


@contextmanager
def _handled_by(handler: Any) -> Iterator[None]:
    before = {}
    try:
        if threading.current_thread() is threading.main_thread():
            # What nohup or a shell told us to ignore stays ignored.
            for number in _SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    before[number] = signal.signal(number, handler)
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
