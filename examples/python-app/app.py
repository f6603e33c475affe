"""A small app with a Firestore cache, connected to shadowd. README.md has its settings."""

import os
import signal
import sys
from dataclasses import asdict

import shadowd_mirror

import cache
import faults
import firestore
import users
from server import Server


def connect_to_shadowd() -> shadowd_mirror.Mirror:
    internal = os.getenv("CACHE_INTERNAL_USERS", "").split(",")
    rollout = shadowd_mirror.Rollout(float(os.getenv("CACHE_PERCENT", "100")), internal)
    mirror = shadowd_mirror.Mirror(revision=os.getenv("REVISION", ""))
    mirror.install(cache, counter="record_request", rollouts=dict.fromkeys(users.PROJECTIONS, rollout))
    return mirror


def main() -> None:
    if not firestore.HOST:
        sys.exit("Set FIRESTORE_EMULATOR_HOST to the emulator's HOST:PORT.")
    cache.redis = faults.FlakyRedis(cache.REDIS_URL)
    mirror = connect_to_shadowd()
    # Left alone, SIGTERM would skip atexit, and with it the mirror's goodbye.
    for stop in signal.SIGTERM, signal.SIGINT:
        signal.signal(stop, lambda *_: sys.exit())
    with Server(int(os.getenv("PORT", "8000")), lambda: asdict(mirror.stats())) as server:
        print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
