"""Wrappers that see what the app's cache did, without changing it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from inspect import isawaitable, iscoroutinefunction, signature
from typing import TYPE_CHECKING, Any

from ._sampling import Rollout

if TYPE_CHECKING:
    from ._mirror import Mirror

Function = Callable[..., Any]

# "set" is left out: it follows a miss, and would hide it.
_RESULTS = frozenset(
    {"disabled", "hit", "miss", "stale", "redis_error", "decode_error", "set_error", "payload_too_large"}
    | {"invalidate", "invalidate_error"}
)


class _Call:
    """What is learned during one call of the cache, in its thread or task."""

    noted: str | None = None
    fetched = False
    fetch_fn: Function

    def fetch(self, *args: Any, **kwargs: Any) -> Any:
        self.fetched = True
        return self.fetch_fn(*args, **kwargs)

    async def fetch_async(self, *args: Any, **kwargs: Any) -> Any:
        return await self.fetch(*args, **kwargs)


_current_call: ContextVar[_Call | None] = ContextVar("shadowd_mirror_call", default=None)


@contextmanager
def _observed() -> Iterator[_Call]:
    call, outer = _Call(), _current_call.get()
    _current_call.set(call)
    try:
        yield call
    finally:
        # Not reset, which raises in the other context where an unfinished coroutine is collected.
        if _current_call.get() is call:
            _current_call.set(outer)


def note_result(result: str) -> None:
    """Tell the mirror what the cache has just counted, such as "invalidate_error".

    It is for a cache that has no counting function for `Mirror.install` to wrap.
    """
    call = _current_call.get()
    if call is not None and result in _RESULTS:
        call.noted = result


def wrap_counter(count: Function) -> Function:
    @wraps(count)
    def counted(*args: Any, **kwargs: Any) -> Any:
        result = kwargs.get("result", args[-1] if args else None)
        # A hit needs no note: it is the read that fetched nothing.
        if isinstance(result, str) and result != "hit":
            note_result(result)
        return count(*args, **kwargs)

    return counted


def _by_position(function: Function, count: int) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
    """Return what moves the first `count` parameters of a call out of its keywords."""
    names = list(signature(function).parameters)[:count]

    def positional(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        for name in names[len(args) :]:
            if name not in kwargs:
                break
            args += (kwargs.pop(name),)
        return args

    return positional


class Wrappers:
    def __init__(self, mirror: Mirror, is_enabled: Function, rollouts: Mapping[str, Rollout]) -> None:
        self._mirror = mirror
        self._is_enabled = is_enabled
        self._rollouts = rollouts
        self._announced: dict[str, object] = {}

    def get_or_fetch(self, original: Function) -> Function:
        positional, clock = _by_position(original, 3), self._mirror.clock

        def get_or_fetch(*args: Any, **kwargs: Any) -> Any:
            if len(args) < 3 and len(args := positional(args, kwargs)) < 3:
                return original(*args, **kwargs)
            call = _Call()
            policy, entity_id, call.fetch_fn = args[:3]
            at = clock()
            token = _current_call.set(call)  # _observed is too slow for every read
            try:
                if self._rollouts and self._bypasses_cache(policy, entity_id):
                    value, call.noted = call.fetch(), "disabled"
                elif kwargs or len(args) > 3:
                    value = original(policy, entity_id, call.fetch, *args[3:], **kwargs)
                else:
                    value = original(policy, entity_id, call.fetch)
            finally:
                _current_call.reset(token)
            self._report_read(policy, entity_id, call, at, value)
            return value

        async def get_or_fetch_async(*args: Any, **kwargs: Any) -> Any:
            if len(args) < 3 and len(args := positional(args, kwargs)) < 3:
                return await original(*args, **kwargs)
            at = clock()
            with _observed() as call:
                policy, entity_id, call.fetch_fn = args[:3]
                if self._rollouts and self._bypasses_cache(policy, entity_id):
                    value = call.fetch()
                    value, call.noted = await value if isawaitable(value) else value, "disabled"
                else:
                    # The cache may ask whether it was given a coroutine function.
                    fetch = call.fetch_async if iscoroutinefunction(call.fetch_fn) else call.fetch
                    value = await original(policy, entity_id, fetch, *args[3:], **kwargs)
            self._report_read(policy, entity_id, call, at, value)
            return value

        return wraps(original)(get_or_fetch_async if iscoroutinefunction(original) else get_or_fetch)

    def invalidate(self, original: Function) -> Function:
        positional = _by_position(original, 2)

        def invalidate(*args: Any, **kwargs: Any) -> Any:
            args = positional(args, kwargs)
            with self._invalidation(args):
                return original(*args, **kwargs)

        async def invalidate_async(*args: Any, **kwargs: Any) -> Any:
            args = positional(args, kwargs)
            with self._invalidation(args):
                return await original(*args, **kwargs)

        return wraps(original)(invalidate_async if iscoroutinefunction(original) else invalidate)

    def _bypasses_cache(self, policy: Any, entity_id: Any) -> bool:
        try:
            rollout = self._rollouts.get(policy.namespace)
            return not (rollout is None or entity_id in rollout or self._mirror.is_test_entity(entity_id))
        except Exception:
            return True  # the source is always right

    def _report_read(self, policy: Any, entity_id: Any, call: _Call, at: float, value: object) -> None:
        try:
            took = self._mirror.clock() - at
            result = call.noted or (self._unless_disabled(policy, "miss") if call.fetched else "hit")
            if self._announced.get(policy.namespace) is not policy:
                self._announce(policy)
            self._mirror.read(policy.namespace, entity_id, value, result=result, at=at, took=took)
        except Exception as error:
            self._mirror._count_invalid(error)

    @contextmanager
    def _invalidation(self, args: tuple[Any, ...]) -> Iterator[None]:
        with _observed() as call:
            try:
                yield
            except BaseException:
                call.noted = "invalidate_error"
                raise
            finally:
                self._report_invalidation(args, call)

    def _report_invalidation(self, args: tuple[Any, ...], call: _Call) -> None:
        try:
            policy, entity_id = args[:2]
            result = call.noted or self._unless_disabled(policy, "invalidate")
            self._announce(policy)
            self._mirror.invalidate(policy.namespace, entity_id, result)
        except Exception as error:
            self._mirror._count_invalid(error, is_invalidation=True)

    def _announce(self, policy: Any) -> None:
        self._mirror.set_policy(policy.namespace, policy.ttl_seconds, policy.version)
        self._announced[policy.namespace] = policy

    def _unless_disabled(self, policy: Any, result: str) -> str:
        return result if self._is_enabled(policy) else "disabled"
