"""Long calls into the library, which Ctrl-C can end and a fork cannot cut in two."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")

_STOP_INTERVAL_SECONDS = 0.01


def interruptibly(call: Callable[[], T], stop: Callable[[], object]) -> T:
    """Give the result of `call`. If a signal's handler raises meanwhile, `stop` ends the call first."""
    # Python runs handlers only on the main thread, and only between calls.
    if threading.current_thread() is not threading.main_thread():
        return call()
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(call)
        except RuntimeError:
            # Python starts no thread once it is shutting down.
            return call()
        try:
            return future.result()
        finally:
            while not future.done():
                stop()
                wait([future], _STOP_INTERVAL_SECONDS)


class _Builds:
    """Makes a fork wait for the builds of other threads, whose locks would stay taken in the child."""

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(before=self._hold, after_in_parent=self._release, after_in_child=self._reset)

    def _reset(self) -> None:
        self._gate, self._ended, self._count = threading.Lock(), threading.Condition(), 0

    def _hold(self) -> None:
        self._gate.acquire()
        with self._ended:
            self._ended.wait_for(lambda: self._count == 0)

    def _release(self) -> None:
        self._gate.release()

    @contextlib.contextmanager
    def one(self) -> Iterator[None]:
        with self._gate, self._ended:
            self._count += 1
        try:
            yield
        finally:
            with self._ended:
                self._count -= 1
                self._ended.notify_all()


building = _Builds().one
