import asyncio
import itertools
import math
from datetime import datetime, timezone
from types import SimpleNamespace
from unittest import mock

from shadowd_mirror import Mirror, Rollout, in_percentage, note_result

from .support import POLICY, Cache, MirrorTest


class WrappersTest(MirrorTest):
    def install(self, cache=None, **options):
        self.cache = cache or Cache()
        self.mirror = self.connect(clock=itertools.count(1).__next__)
        self.mirror.install(self.cache, **options)

    def read(self, entity_id="a", value="en"):
        return self.cache.get_or_fetch(POLICY, entity_id, lambda: value)

    def results_in_every_state(self):
        self.read()
        for self.cache.enabled, self.cache.broken in (True, False), (True, True), (False, False):
            self.assertEqual(self.read(), "en")
            self.cache.invalidate(POLICY, "a")
        return " ".join(self.sent(self.mirror, "result"))

    def test_results_are_inferred(self):
        self.install()
        self.assertEqual(
            self.results_in_every_state(), "miss hit invalidate miss invalidate disabled disabled"
        )
        self.assertEqual(self.daemon.requests[-1].sender["policies"], {"ns": {"ttl": 60, "version": 3}})

    def test_the_counter_shows_swallowed_errors(self):
        self.install(counter="count")
        self.assertEqual(
            self.results_in_every_state(),
            "miss hit invalidate redis_error invalidate_error disabled disabled",
        )
        self.assertEqual(self.cache.counted[:3], ["miss", "set", "hit"])

    def test_keywords_and_a_second_install(self):
        self.install()
        self.mirror.install(self.cache)
        self.assertEqual(self.cache.get_or_fetch(POLICY, fetch_fn=lambda: 1, entity_id="a"), 1)
        self.cache.invalidate(entity_id="a", policy=POLICY)
        self.assertRaisesRegex(TypeError, "fetch_fn", self.cache.get_or_fetch, POLICY, "a")
        self.assertEqual(self.sent(self.mirror, "result"), ["miss", "invalidate"])

    def test_a_nested_read_keeps_its_own_result(self):
        self.install(counter="count")
        self.read("inner")
        self.cache.get_or_fetch(POLICY, "outer", lambda: self.read("inner"))
        self.assertEqual(self.sent(self.mirror, "result"), ["miss", "miss", "hit"])

    def test_the_apps_errors_pass_through(self):
        cache = Cache()
        cache.entries = None
        self.install(cache)
        self.assertRaises(TypeError, self.read)
        self.assertRaises(AttributeError, self.cache.invalidate, POLICY, "a")
        self.assertEqual(self.sent(self.mirror, "result"), ["invalidate_error"])

    def test_a_value_is_copied_in_the_caches_encoding(self):
        self.install()
        value = {"at": datetime(2026, 6, 14, 22, 0, 0, 120000, timezone.utc), "text": "é\n", "n": math.inf}
        self.assertIs(self.read(value=value), value)
        value.clear()
        tagged = {"__firestore_cache_type__": "datetime", "iso": "2026-06-14T22:00:00.120000+00:00"}
        self.assertEqual(self.sent(self.mirror, "value"), [{"at": tagged, "text": "é\n", "n": math.inf}])

    def test_what_cannot_be_sent_is_counted_and_never_logged(self):
        self.install()
        cycle = []
        cycle.append(cycle)
        with self.assertLogs("shadowd_mirror") as logs:
            for entity_id, value in ("private", b"private"), ("b", cycle), ("c", "x" * (2 << 20)), (7, "en"):
                self.assertIs(self.read(entity_id, value), value)
        self.assertEqual((self.sent(self.mirror, "id"), self.mirror.stats().invalid), ([], 4))
        self.assertEqual(len(logs.output), 1)
        self.assertNotIn("private", logs.output[0])

    def test_an_invalidation_that_cannot_be_sent_is_reported_as_lost(self):
        self.install()
        with self.assertLogs("shadowd_mirror"):
            self.read(value=b"a read is no loss")
            self.cache.invalidate(POLICY, b"a")
            self.cache.invalidate(SimpleNamespace(namespace="ns"), "a")
        self.assertEqual((self.sent(self.mirror, "id"), self.mirror.stats().invalid), ([], 3))
        self.assertEqual(sum(request.sender["lost"] for request in self.daemon.taken()), 2)

    def test_a_rollout_picks_readers_and_everyone_invalidates(self):
        self.install(rollouts={"ns": Rollout(percent=20, entities={"internal"})})
        users = [f"uid_{n}" for n in range(50)]
        for entity_id in [*users, "internal", "loadtest-run-1"]:
            self.assertEqual(self.read(entity_id), "en")
        chosen = {user for user in users if in_percentage(user, 20)} | {"internal", "loadtest-run-1"}
        self.assertEqual(set(self.cache.entries), chosen)
        self.cache.invalidate(POLICY, min(set(users) - chosen))
        results = self.sent(self.mirror, "result")
        self.assertEqual((results.count("disabled"), results[-1]), (52 - len(chosen), "invalidate"))

    def test_interleaved_tasks(self):
        class AsyncCache(Cache):
            async def get_or_fetch(self, policy, entity_id, fetch_fn):
                assert asyncio.iscoroutinefunction(fetch_fn)
                return await fetch_fn()

            async def invalidate(self, policy, entity_id):
                note_result(entity_id)
                await asyncio.sleep(0)

        async def fetch():
            await asyncio.sleep(0)
            return "en"

        async def main():
            reads = [self.cache.get_or_fetch(POLICY, user, fetch) for user in ("in", "out")]
            invalidations = [self.cache.invalidate(POLICY, user) for user in ("invalidate_error", "in")]
            return await asyncio.gather(*reads, *invalidations)

        self.install(AsyncCache(), rollouts={"ns": Rollout(entities={"in"})})
        self.assertEqual(asyncio.run(main()), ["en", "en", None, None])
        self.assertEqual(
            self.sent(self.mirror, "result"), ["miss", "disabled", "invalidate_error", "invalidate"]
        )

    def test_a_bad_url_leaves_the_app_and_its_rollout_working(self):
        for url in "", "localhost:80", "http://127.0.0.1:port":
            with mock.patch.dict("os.environ", SHADOWD_URL=url), self.assertLogs("shadowd_mirror") as logs:
                mirror, self.cache = Mirror(), Cache()
            mirror.install(self.cache, rollouts={"ns": Rollout()})
            self.assertEqual((self.read(), self.cache.entries, mirror.flush()), ("en", {}, False))
            self.assertIn("mirroring is off", logs.output[0])
