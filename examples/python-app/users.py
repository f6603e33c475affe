"""The five cached projections of users/{id}, and the writes that invalidate them."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import cache
import firestore


@dataclass(frozen=True)
class Projection:
    policy: cache.Policy
    fields: list[str]
    value: Callable[[dict[str, Any]], Any]


def _transcription_prefs(doc: dict[str, Any]) -> dict[str, Any]:
    prefs = doc.get("transcription_preferences") or {}
    return {
        "single_language_mode": prefs.get("single_language_mode", False),
        "vocabulary": prefs.get("vocabulary", []),
        "language": doc.get("language", ""),
        "uses_custom_stt": prefs.get("uses_custom_stt", False),
        "custom_stt_since": prefs.get("custom_stt_since"),
    }


def _one_field(namespace: str, ttl_seconds: int, field: str, default: object) -> Projection:
    return Projection(cache.Policy(namespace, ttl_seconds), [field], lambda doc: doc.get(field, default))


PROJECTIONS = {
    projection.policy.namespace: projection
    for projection in [
        _one_field("user_language", 300, "language", ""),
        Projection(
            cache.Policy("user_transcription_prefs", 120),
            ["transcription_preferences", "language"],
            _transcription_prefs,
        ),
        _one_field("user_ai_profile", 300, "ai_user_profile", None),
        _one_field("user_subscription", 30, "subscription", None),
        _one_field("user_byok", 30, "byok", {}),
    ]
}


def read(uid: str, projection: Projection, after_fetch: Callable[[], None]) -> Any:
    def fetch() -> Any:
        doc = firestore.get(f"users/{uid}", projection.fields)
        after_fetch()
        return projection.value(doc)

    return cache.get_or_fetch(projection.policy, uid, fetch)


def write(uid: str, changes: dict[str, Any] | None, forget: Collection[str]) -> str:
    """Update the user, or delete it if `changes` is None, then invalidate. Returns the commit time."""
    path = f"users/{uid}"
    committed = firestore.delete(path) if changes is None else firestore.update(path, changes)
    for namespace, projection in PROJECTIONS.items():
        touched = changes is None or any(dotted.split(".")[0] in projection.fields for dotted in changes)
        if touched and namespace not in forget:
            cache.invalidate(projection.policy, uid)
    return committed
