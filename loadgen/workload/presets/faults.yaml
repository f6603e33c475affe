# Every fault, for the daemon to find and name.
rate: 1000
duration: 20s
entities: 2000
changes: 0.005
unrelated_writes: 0.01
faults:
  fill_race: 10
  missed_invalidation: 10
  skipped_invalidation: 10
  failed_invalidation: 10
  version_skew: 10
  foreign_entry: 10
  malformed_entry: 10
  oversized_entry: 5
  clean_change: 10
