"""The faults that a request can ask for."""

from __future__ import annotations

import threading
from contextvars import ContextVar

from resp import Redis

HOLD_SECONDS = 30

redis_is_down = ContextVar("redis_is_down", default=False)


class FlakyRedis(Redis):
    def command(self, *words: str) -> bytes | None:
        if redis_is_down.get():
            raise ConnectionError("this request asked for Redis to fail")
        return super().command(*words)


class Holds:
    """Named pauses between a fetch and its fill. Each wait ends after HOLD_SECONDS."""

    def __init__(self) -> None:
        self._held: set[str] = set()
        self._changed = threading.Condition()

    def hold(self, name: str) -> None:
        with self._changed:
            self._held.add(name)
            self._changed.notify_all()
            self._changed.wait_for(lambda: name not in self._held, HOLD_SECONDS)
            self._held.discard(name)

    def await_held(self, name: str) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: name in self._held, HOLD_SECONDS)

    def release(self, name: str) -> bool:
        with self._changed:
            held = name in self._held
            self._held.discard(name)
            self._changed.notify_all()
            return held
