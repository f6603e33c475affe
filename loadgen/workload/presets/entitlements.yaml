# Access is granted and revoked while it is cached: subscriptions, BYOK and other critical namespaces.
rate: 1000
duration: 30s
entities: 2000
risk: critical
changes: 0.05
