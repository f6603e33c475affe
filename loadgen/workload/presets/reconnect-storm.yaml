# Every user reconnects within seconds, so the traffic triples and no user is busier than another.
stages:
  - {rate: 2000, for: 10s}
  - {rate: 6000, for: 1s, ramp: true}
  - {rate: 6000, for: 5s}
  - {rate: 2000, for: 14s, ramp: true}
risk: low
burst: true
zipf: 0
changes: 0.002
