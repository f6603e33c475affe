"""The bounded queue between the app's threads and the sending one."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ._lines import MAX_LINE_BYTES, invalidation_line

# Bounds the waiting events, and so a batch. One more batch is in flight.
MAX_QUEUE_BYTES = 4 << 20
_EAGER_BYTES = MAX_QUEUE_BYTES // 8
# The daemon treats a read as late after 2 s, and a sender as vanished after 15 s of silence.
_TICK_SECONDS = 0.2
_IDLE_TICKS = 5
_TOO_LONG = "the event is longer than the daemon takes"


@dataclass
class Stats:
    """Counts for this process. Each event of a sampled entity ends in one of the first five."""

    sent: int = 0
    rejected: int = 0
    """The daemon found fault with them."""
    invalid: int = 0
    """They couldn't be encoded, or were too long for a line."""
    dropped_reads: int = 0
    dropped_invalidations: int = 0
    retries: int = 0
    queued_bytes: int = 0


@dataclass
class Batch:
    seq: int
    reads: list[str] = field(default_factory=list)
    invalidations: list[str] = field(default_factory=list)
    size: int = 0
    invalidation_bytes: int = 0
    lost: int = 0
    through: float = 0
    closing: bool = False
    urgent: bool = False
    taken: bool | None = None
    """Whether the daemon took it, once that is settled."""


class Outbox:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        # Reentrant, since a signal handler or a finalizer may use the cache while its thread is in here.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._queue = Batch(seq=1)
        self._closed = False
        self._stats = Stats()

    def add_read(self, line: str) -> None:
        if len(line) > MAX_LINE_BYTES:
            raise ValueError(_TOO_LONG)
        with self._lock:
            queue = self._queue
            size = queue.size + len(line)
            if self._closed or size > MAX_QUEUE_BYTES:
                self._stats.dropped_reads += 1
                return
            queue.reads.append(line)
            queue.size = size
            if size >= _EAGER_BYTES:
                self._send_soon()

    def add_invalidation(self, namespace: str, entity_id: str, result: str) -> None:
        with self._lock:
            # Stamped under the lock, so that no batch cut before this can claim a later `through`.
            line = invalidation_line(namespace, entity_id, result, self._clock())
            if len(line) > MAX_LINE_BYTES:
                raise ValueError(_TOO_LONG)
            queue, room = self._queue, MAX_QUEUE_BYTES - len(line)
            if self._closed or queue.invalidation_bytes > room:
                self._stats.dropped_invalidations += 1
                queue.lost += 1
                return
            if queue.size > room:
                self._stats.dropped_reads += len(queue.reads)
                queue.reads, queue.size = [], queue.invalidation_bytes
            queue.invalidations.append(line)
            queue.invalidation_bytes += len(line)
            queue.size += len(line)
            self._send_soon()

    def count_invalid(self, *, is_invalidation: bool) -> None:
        with self._lock:
            self._stats.invalid += 1
            if is_invalidation:  # or the daemon would call it forgotten
                self._queue.lost += 1

    def count_retry(self) -> None:
        with self._lock:
            self._stats.retries += 1

    def stats(self) -> Stats:
        with self._lock:
            return replace(self._stats, queued_bytes=self._queue.size)

    def drain(self, timeout: float, *, closing: bool) -> bool:
        """Wait for the daemon to take what is queued now."""
        with self._lock:
            if self._closed:
                return False
            last, self._closed = self._queue, closing
            self._send_soon()
            self._changed.wait_for(lambda: last.taken is not None, timeout)
            return bool(last.taken)

    def await_work(self) -> None:
        with self._lock:
            for _ in range(_IDLE_TICKS):
                if self._changed.wait_for(lambda: self._queue.urgent, _TICK_SECONDS) or self._queue.reads:
                    return

    def cut(self) -> Batch:
        """Take the whole queue, so no invalidation before `through` stays behind."""
        with self._lock:
            batch = self._queue
            batch.through, batch.closing = self._clock(), self._closed
            self._queue = Batch(batch.seq + 1)
            return batch

    def settle(self, batch: Batch, *, taken: bool, rejected: int = 0) -> None:
        with self._lock:
            if taken:
                self._stats.sent += len(batch.reads) + len(batch.invalidations) - rejected
                self._stats.rejected += rejected
            else:
                self._stats.dropped_reads += len(batch.reads)
                self._stats.dropped_invalidations += len(batch.invalidations)
                self._queue.lost += batch.lost + len(batch.invalidations)
            batch.taken = taken
            self._changed.notify_all()

    def _send_soon(self) -> None:
        if not self._queue.urgent:
            self._queue.urgent = True
            self._changed.notify_all()
