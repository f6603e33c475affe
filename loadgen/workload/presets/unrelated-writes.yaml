# Other fields of the documents change all the time, which must give no finding.
rate: 2000
duration: 30s
risk: low
changes: 0.002
unrelated_writes: 0.25
