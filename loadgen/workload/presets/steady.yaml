# An ordinary half minute: a few users are very busy, and settings seldom change.
rate: 4100
duration: 30s
risk: low
changes: 0.002
unrelated_writes: 0.01
