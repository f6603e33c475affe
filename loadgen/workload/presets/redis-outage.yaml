# Redis turns slow, recovers, and then dies for a while. Reads should fall back to the source.
rate: 2000
duration: 30s
risk: low
warm: true
changes: 0.002
outages:
  - {at: 5s, for: 5s, delay: 50ms}
  - {at: 15s, for: 5s}
