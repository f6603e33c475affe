# Each new connection reads several projections of one user at once.
rate: 4100
duration: 30s
risk: low
burst: true
changes: 0.002
