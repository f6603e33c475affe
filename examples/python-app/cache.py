"""A Redis read-through cache of Firestore projections. It knows nothing of shadowd.

It keeps the weaknesses that shadowd exists to find: a fill can outlive an invalidation,
an instance with the flag off doesn't invalidate, and a failed invalidation is only counted.
"""

from __future__ import annotations

import base64
import json
import os
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from resp import Redis

MAX_ENVELOPE_BYTES = 256_000
TYPE_TAG = "__firestore_cache_type__"

REDIS_URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379/0")
GLOBAL_VERSION = int(os.getenv("FIRESTORE_CACHE_GLOBAL_VERSION", "1"))

redis = Redis(REDIS_URL)
requests_total: Counter[tuple[str, str]] = Counter()
_counting = threading.Lock()


@dataclass(frozen=True)
class Policy:
    namespace: str
    ttl_seconds: int
    version: int = 1


def is_enabled(policy: Policy) -> bool:
    flag = os.getenv(f"FIRESTORE_CACHE_{policy.namespace.upper()}_ENABLED")
    if flag is None:
        flag = os.getenv("FIRESTORE_CACHE_ENABLED", "")
    return flag.lower() in ("1", "true", "yes", "on")


def get_or_fetch(policy: Policy, entity_id: str, fetch_fn: Callable[[], Any]) -> Any:
    if not is_enabled(policy):
        record_request(policy.namespace, "disabled")
        return fetch_fn()
    key = _key(policy, entity_id)
    result, value = _lookup(policy, key)
    record_request(policy.namespace, result)
    if result != "hit":
        value = fetch_fn()
        if result != "redis_error":
            record_request(policy.namespace, _fill(policy, key, value))
    return value


def invalidate(policy: Policy, entity_id: str) -> None:
    if not is_enabled(policy):
        return
    try:
        redis.delete(_key(policy, entity_id))
    except OSError:
        record_request(policy.namespace, "invalidate_error")
    else:
        record_request(policy.namespace, "invalidate")


def record_request(namespace: str, result: str) -> None:
    with _counting:
        requests_total[namespace, result] += 1


def dumps(value: object) -> str:
    return json.dumps(value, default=_tag)


def loads(text: bytes) -> Any:
    return json.loads(text, object_hook=_untag)


def _key(policy: Policy, entity_id: str) -> str:
    encoded = base64.urlsafe_b64encode(entity_id.encode()).decode().rstrip("=")
    return f"fs:v{GLOBAL_VERSION}:{policy.namespace}:v{policy.version}:b64:{encoded}"


def _lookup(policy: Policy, key: str) -> tuple[str, Any]:
    try:
        text = redis.get(key)
        if text is None:
            return "miss", None
        envelope = loads(text)
        if envelope["v"] != policy.version or envelope["fresh_until"] < time.time():
            return "stale", None
        return "hit", envelope["payload"]
    except OSError:
        return "redis_error", None
    except (ValueError, KeyError, TypeError):
        return "decode_error", None


def _fill(policy: Policy, key: str, value: object) -> str:
    spread = max(1, policy.ttl_seconds // 10)
    ttl, now = max(1, policy.ttl_seconds + random.randint(-spread, spread)), time.time()
    try:
        text = dumps(
            {
                "v": policy.version,
                "kind": "value",
                "created_at": now,
                "fresh_until": now + ttl,
                "payload": value,
            }
        )
        if len(text) > MAX_ENVELOPE_BYTES:
            return "payload_too_large"
        redis.set(key, text, ex=ttl)
    except (OSError, TypeError):
        return "set_error"
    return "set"


def _tag(value: object) -> dict[str, str]:
    if not isinstance(value, datetime):
        raise TypeError(f"a {type(value).__name__} can't be cached")
    return {TYPE_TAG: "datetime", "iso": value.isoformat()}


def _untag(fields: dict[str, Any]) -> object:
    return datetime.fromisoformat(fields["iso"]) if fields.get(TYPE_TAG) == "datetime" else fields
