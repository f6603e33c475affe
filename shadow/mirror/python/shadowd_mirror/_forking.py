"""Keeps a fork out of the middle of a connection attempt.

A child would inherit the resolver's and OpenSSL's locks as held, and hang on them in the app's own code.
"""

import encodings.idna  # noqa: F401 (or the first connection imports it, and a child gets half a module)
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_WAIT_SECONDS = 0.25


class _ForkGuard:
    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        self._changed = threading.Condition()
        self._attempts = 0

    @contextmanager
    def connecting(self) -> Iterator[None]:
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    def before_fork(self) -> None:
        # Held until after the fork, so that no attempt begins meanwhile.
        self._changed.acquire()
        self._changed.wait_for(lambda: self._attempts == 0, _LONGEST_WAIT_SECONDS)

    def after_fork(self) -> None:
        self._changed.release()

    def _count(self, change: int) -> None:
        with self._changed:
            self._attempts += change
            self._changed.notify_all()


guard = _ForkGuard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=guard.before_fork, after_in_parent=guard.after_fork, after_in_child=guard.renew
    )
