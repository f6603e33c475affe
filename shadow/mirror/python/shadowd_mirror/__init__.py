"""Mirror a read-through cache's reads and invalidations to shadowd.

    import shadowd_mirror
    from database import firestore_cache

    mirror = shadowd_mirror.Mirror()  # SHADOWD_URL, SHADOWD_TOKEN
    mirror.install(firestore_cache, counter="record_request")

Mirroring never raises into the app and never waits for the network.
"""

from ._mirror import Mirror
from ._outbox import Stats
from ._sampling import Rollout, in_percentage, in_sample
from ._wrappers import note_result

__all__ = ["Mirror", "Rollout", "Stats", "in_percentage", "in_sample", "note_result"]
