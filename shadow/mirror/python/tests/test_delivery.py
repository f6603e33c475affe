import itertools
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from shadowd_mirror import Mirror, Stats

from .support import DOWN, HANGING, PATIENCE, MirrorTest, hit

FORKING_APP = """
import os, shadowd_mirror
mirror = shadowd_mirror.Mirror()
mirror.read("ns", "parent", 1, result="hit", at=1, took=0)
if os.fork():
    os.wait()
else:
    mirror.invalidate("ns", "child")
"""


class DeliveryTest(MirrorTest):
    def test_wire_format(self):
        mirror = self.connect(
            token="secret", revision="r7", global_version=2, clock=lambda: 100.5, traceparent=lambda: "00-t"
        )
        mirror.read("ns", 'é"', None, result="miss", at=99.25, took=0.012)
        (request,) = self.daemon.await_requests(1, lambda request: request.events)
        read = {"op": "read", "namespace": "ns", "id": 'é"', "at": 99.25, "took": 0.012, "result": "miss"}
        self.assertEqual(request.events, [{**read, "value": None, "traceparent": "00-t"}])
        self.assertEqual((request.path, request.headers["Authorization"]), ("/v1/events", "Bearer secret"))
        want = {"op": "sender", "sent_at": 100.5, "through": 100.5, "lost": 0, "closing": False}
        want |= {"revision": "r7", "sample_rate": 1, "global_version": 2}
        self.assertEqual({key: request.sender[key] for key in want}, want)

    def test_an_idle_sender_reports(self):
        self.connect()
        self.assertEqual([request.sender["seq"] for request in self.daemon.await_requests(3)[:3]], [1, 2, 3])

    def test_a_retry_changes_only_sent_at(self):
        mirror = self.connect(clock=itertools.count(1).__next__)
        for status in DOWN, 429, 500, 503:
            self.daemon.answer(status)
            mirror.invalidate("ns", "a")
            first, retry = self.daemon.await_requests(2, lambda request, s=status: request.status == s)[:2]
            self.assertGreater(retry.sender.pop("sent_at"), first.sender.pop("sent_at"))
            self.assertEqual((retry.sender, retry.events), (first.sender, first.events))
            self.daemon.answer(202)
            self.assertTrue(mirror.flush(PATIENCE))
        self.assertEqual(mirror.stats().sent, 4)
        self.assertGreaterEqual(mirror.stats().retries, 8)

    def test_an_outage_drops_reads_first_and_reports_lost_invalidations(self):
        count, entity_id = 3000, "x" * 1400
        for status in DOWN, HANGING, 429:
            mirror = self.connect()
            self.daemon.answer(status)
            self.assertFalse(mirror.flush(0))
            self.daemon.await_requests(1, lambda request, s=status: request.status == s)
            for _ in range(count):
                hit(mirror, entity_id)
            for _ in range(count // 2):
                mirror.invalidate("ns", entity_id)
            self.assertEqual((mirror.stats().dropped_reads, mirror.stats().dropped_invalidations), (count, 0))
            for _ in range(count // 2):
                mirror.invalidate("ns", entity_id)
            self.assertLessEqual(mirror.stats().queued_bytes, 4 << 20)
            self.daemon.answer(202)
            self.assertTrue(mirror.close(PATIENCE))
            last = [request for request in self.daemon.taken() if request.events][-1]
            self.assertEqual(last.sender["lost"], mirror.stats().dropped_invalidations)
            self.assertEqual(last.sender["lost"] + len(last.events), count)

    def test_close_gives_up_when_nothing_listens(self):
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            mirror = Mirror(f"http://127.0.0.1:{unused.getsockname()[1]}")
            hit(mirror, "a")
            self.assertFalse(mirror.close(0.05))
        self.assertEqual(mirror.stats().sent, 0)

    def test_a_refused_batch_is_lost_and_logged_once(self):
        for status in 400, 401, 413:
            mirror = self.connect()
            self.daemon.answer(status)
            with self.assertLogs("shadowd_mirror") as logs:
                hit(mirror, "private", "private")
                mirror.invalidate("ns", "private")
                self.assertEqual([mirror.flush(PATIENCE), mirror.flush(PATIENCE)], [False, False])
            self.daemon.requests.clear()
            self.daemon.answer(202)
            mirror.close(PATIENCE)
            self.assertEqual(sum(request.sender["lost"] for request in self.daemon.taken()), 1)
            self.assertEqual(mirror.stats(), Stats(dropped_reads=1, dropped_invalidations=1))
            self.assertEqual(len(logs.output), 1)
            self.assertNotIn("private", logs.output[0])

    def test_rejected_lines_are_counted(self):
        mirror = self.connect()
        self.daemon.answer(202, b'{"rejected": 1, "errors": [{"line": 2, "message": "unknown namespace"}]}')
        with self.assertLogs("shadowd_mirror") as logs:
            hit(mirror, "a")
            mirror.close(PATIENCE)
        self.assertEqual(mirror.stats(), Stats(rejected=1))
        self.assertIn("unknown namespace", logs.output[0])

    def test_through_holds_across_threads(self):
        mirror = self.connect(clock=itertools.count(1).__next__)

        def write(_):
            mirror.invalidate("ns", "a")
            mirror.flush(PATIENCE)

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(write, range(400)))
        self.assertEqual(len(self.daemon.events()), 400)
        batches = self.daemon.taken()
        for before, batch in zip(batches, batches[1:]):
            self.assertEqual(batch.sender["seq"], before.sender["seq"] + 1)
            self.assertTrue(all(event["at"] > before.sender["through"] for event in batch.events))

    def test_sampling_is_by_entity(self):
        mirror = self.connect(sample_rate=1e-9)
        for entity_id in "uid_123", "loadtest-run-1":
            hit(mirror, entity_id)
            mirror.invalidate("ns", entity_id)
        self.assertEqual(self.sent(mirror, "id"), ["loadtest-run-1"] * 2)

    def test_a_fork_is_a_new_sender_and_both_say_goodbye(self):
        environment = {**os.environ, "SHADOWD_URL": self.daemon.url}
        subprocess.run([sys.executable, "-Bc", FORKING_APP], env=environment, check=True, timeout=PATIENCE)
        senders = {}
        for request in self.daemon.taken():
            senders.setdefault(request.sender["sender"], []).append(request)
        ids = [[event["id"] for batch in batches for event in batch.events] for batches in senders.values()]
        self.assertEqual(sorted(ids), [["child"], ["parent"]])
        for batches in senders.values():
            self.assertEqual((batches[0].sender["seq"], batches[-1].sender["closing"]), (1, True))
