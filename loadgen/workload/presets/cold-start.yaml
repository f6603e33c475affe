# A new global version abandons a warm cache.
rate: 4100
duration: 30s
risk: low
warm: true
version_bump: 10s
changes: 0.002
