"""The client that an app holds."""

from __future__ import annotations

import atexit
import os
import time
from collections.abc import Callable, Mapping
from typing import Any

from ._lines import read_line
from ._outbox import Stats
from ._sampling import Rollout, in_sample
from ._sender import Endpoint, Sender, log
from ._wrappers import Wrappers, wrap_counter

_INSTALLED = "_shadowd_mirror_installed"


class Mirror:
    """Sends cache events to shadowd from a background thread. Make one for the whole app.

    Without a usable URL it logs why and sends nothing, so a bad setting can't stop the app.

    Args:
        url: The daemon's address. Defaults to SHADOWD_URL.
        token: Defaults to SHADOWD_TOKEN.
        revision: Names the app's build in findings.
        sample_rate: The share of entities to mirror. Every process that writes must sample
            at least as many as any that reads.
        global_version: Defaults to FIRESTORE_CACHE_GLOBAL_VERSION, or 1.
        test_prefix: Marks the entities that are in every sample and rollout.
        traceparent: Returns the W3C traceparent of the request being served, if any.
        clock: Returns Unix seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        revision: str = "",
        sample_rate: float = 1.0,
        global_version: int | None = None,
        test_prefix: str = "loadtest-",
        traceparent: Callable[[], str | None] | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        if not 0 < sample_rate <= 1:
            raise ValueError(f"sample_rate is {sample_rate}; it must be above 0 and at most 1")
        self.clock = clock
        self.global_version = _global_version_setting() if global_version is None else global_version
        self._revision = revision
        self._sample_rate = sample_rate
        self._test_prefix = test_prefix
        self._traceparent = traceparent
        self._policies: dict[str, tuple[float, int]] = {}
        self._warned_invalid = False
        self._sender: Sender | None = None
        try:
            self._endpoint = Endpoint(
                url or os.getenv("SHADOWD_URL") or "", (token or os.getenv("SHADOWD_TOKEN") or "").strip()
            )
        except ValueError as error:
            log.warning("mirroring is off: %s", error)
        else:
            self._sender = Sender(self._endpoint, clock, self._describe)
            atexit.register(self.close)

    def install(
        self, cache: Any, *, counter: str | None = None, rollouts: Mapping[str, Rollout] | None = None
    ) -> None:
        """Wrap `cache.get_or_fetch` and `cache.invalidate`, before anything imports them by name.

        Args:
            cache: A module or object with those two, plain or async, and `is_enabled`.
            counter: The name of its function that counts a result, passed last or as `result`.
                Without it or `note_result`, an invalidation whose error the cache swallows
                is reported as done, and every fallback as a miss.
            rollouts: Who reads the cache, by namespace; everyone else stays in shadow mode.
                The app's flag alone decides for a namespace that isn't here. Later changes apply.
        """
        if getattr(cache, _INSTALLED, False):
            return log.warning("the cache is mirrored already; this install does nothing")
        wrappers = Wrappers(self, cache.is_enabled, {} if rollouts is None else rollouts)
        replacements = {
            "get_or_fetch": wrappers.get_or_fetch(cache.get_or_fetch),
            "invalidate": wrappers.invalidate(cache.invalidate),
            _INSTALLED: True,
        }
        if counter:
            replacements[counter] = wrap_counter(getattr(cache, counter))
        for name, replacement in replacements.items():
            setattr(cache, name, replacement)

    def is_test_entity(self, entity_id: str) -> bool:
        """Whether the entity belongs to a load test."""
        return entity_id.startswith(self._test_prefix)

    def sampled(self, entity_id: str) -> bool:
        """Whether the entity's reads and invalidations are mirrored."""
        rate = self._sample_rate
        return rate == 1 or self.is_test_entity(entity_id) or in_sample(entity_id, rate)

    def set_policy(self, namespace: str, ttl_seconds: float, version: int) -> None:
        """Tell the daemon how this process defines a namespace."""
        self._policies[str(namespace)] = float(ttl_seconds), int(version)

    def read(
        self, namespace: str, entity_id: str, value: object, *, result: str, at: float, took: float
    ) -> None:
        """Mirror a read that began `at`, for code that `install` doesn't wrap. The value is copied."""
        try:
            if self.sampled(entity_id) and (sender := self._own_sender()):
                traceparent = self._traceparent() if self._traceparent else None
                sender.outbox.add_read(read_line(namespace, entity_id, value, result, at, took, traceparent))
        except Exception as error:
            self._count_invalid(error)

    def invalidate(self, namespace: str, entity_id: str, result: str = "invalidate") -> None:
        """Mirror an invalidation that has just completed, for code that `install` doesn't wrap."""
        try:
            if self.sampled(entity_id) and (sender := self._own_sender()):
                sender.outbox.add_invalidation(namespace, entity_id, result)
        except Exception as error:
            self._count_invalid(error, is_invalidation=True)

    def flush(self, timeout: float = 1.0) -> bool:
        """Wait at most `timeout` seconds for what is queued, and say whether the daemon took it."""
        sender = self._own_sender()
        return sender is not None and sender.outbox.drain(timeout, closing=False)

    def close(self, timeout: float = 2.0) -> bool:
        """Flush and say goodbye, as happens at exit. Later events are dropped."""
        atexit.unregister(self.close)
        sender = self._sender
        return sender is not None and sender.pid == os.getpid() and sender.close(timeout)

    def stats(self) -> Stats:
        """This process's counts so far."""
        sender = self._own_sender()
        return sender.outbox.stats() if sender else Stats()

    def _own_sender(self) -> Sender | None:
        # A fork inherits a queue and a name, but no thread. Checking the pid also
        # covers servers that fork in C, where os.register_at_fork hooks don't run.
        if self._sender and self._sender.pid != os.getpid():
            self._sender = Sender(self._endpoint, self.clock, self._describe)
        return self._sender

    def _describe(self) -> dict[str, Any]:
        policies = self._policies.copy()
        return {
            "revision": self._revision,
            "sample_rate": self._sample_rate,
            "global_version": self.global_version,
            "policies": {name: {"ttl": ttl, "version": version} for name, (ttl, version) in policies.items()},
        }

    def _count_invalid(self, error: Exception, *, is_invalidation: bool = False) -> None:
        if sender := self._own_sender():
            sender.outbox.count_invalid(is_invalidation=is_invalidation)
        if not self._warned_invalid:
            self._warned_invalid = True
            # Only the type, since a message can quote an id or a value.
            log.warning("an event couldn't be encoded, and wasn't mirrored: %s", type(error).__name__)


def _global_version_setting() -> int:
    try:
        return int(os.getenv("FIRESTORE_CACHE_GLOBAL_VERSION") or 1)
    except ValueError:
        log.warning("FIRESTORE_CACHE_GLOBAL_VERSION is not a whole number, so shadowd isn't told of it")
        return 0
