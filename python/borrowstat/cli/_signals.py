"""Turns Ctrl-C, SIGTERM and SIGHUP into one exception, so that a run can tidy up."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

_SIGNALS = [signal.Signals[n] for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
# Python drops an exception raised in a finalizer, and an import may turn it into another.
# So a signal is also remembered.
_received: list[int] = []


class Stopped(BaseException):
    def __init__(self, number: int) -> None:
        self.signal = number


def stop_if_signalled() -> None:
    if _received:
        raise Stopped(_received[0])


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        _received.append(number)
        # A second signal must not cut the tidying short.
        if not isinstance(sys.exception(), Stopped):
            stop_if_signalled()

    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if lost.exc_type is Stopped else report(lost)
    try:
        with _handled_by(stop):
            yield
    except Exception:
        stop_if_signalled()
        raise
    finally:
        sys.unraisablehook = report
        _received.clear()


def uninterrupted() -> AbstractContextManager[None]:
    """For the moment in which files change places. A signal waits for `stop_if_signalled`."""
    return _handled_by(lambda number, _: _received.append(number))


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
