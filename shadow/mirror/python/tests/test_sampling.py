import json
import unittest
from pathlib import Path

from shadowd_mirror import Rollout, in_percentage, in_sample


class SamplingTest(unittest.TestCase):
    def test_shared_vectors(self):
        vectors = json.loads((Path(__file__).parents[2] / "testdata/sampling.json").read_bytes())["vectors"]
        self.assertTrue(vectors)
        for vector in vectors:
            for offset, inside in (-0.5, False), (0.5, True):
                self.assertEqual(in_sample(vector["id"], (vector["sample"] + offset) / 2**32), inside)
                self.assertEqual(
                    in_percentage(vector["id"], 100 * (vector["percentage"] + offset) / 2**32), inside
                )

    def test_bad_rollouts(self):
        self.assertRaisesRegex(ValueError, "from 0 to 100", Rollout, percent=101)
        self.assertRaisesRegex(TypeError, "not one string", Rollout, entities="uid_123")
