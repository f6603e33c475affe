# The demo's rollout takes seconds where a real one takes days, so its waits and limits are looser than the starter's.
verify: {settle: 1s, window: 1s}
test_prefix: not-in-the-demo-   # the load generator plays real users here
namespaces:
  user_language:
    document: users/{id}
    fields: [language]
    value: doc.?language.orValue("")
    ttl: 300s
    risk: low
  user_byok:
    document: users/{id}
    fields: [byok]
    value: doc.?byok.orValue({})
    allows: value.?active.orValue(false)
    ttl: 30s
stages:
  - &language
    name: enable-language
    namespaces: [user_language]
    mode: shadow
    min_duration: 1s
    min_entities: 100
    min_hit_rate: 0.5
    max_stale: 0.01
    max_stale_changes: 0.05
  - <<: *language
    name: monitor-language
    after: [enable-language]
    mode: live
  - name: consider-byok
    after: [monitor-language]
    namespaces: [user_byok]
    review: https://example.com/byok-design-review
    min_duration: 1s
