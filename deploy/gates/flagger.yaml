# Merge into a Canary. Flagger sends no headers of ours, so the read-only token travels in metadata.
spec:
  analysis:
    webhooks:
      # Waits, without counting a failure, until the stage passes.
      - name: cache-gate
        type: confirm-promotion
        url: http://shadowd.shadowd:8080/v1/hooks/flagger/confirm
        metadata:
          stage: monitor-language
          token: THE-READ-TOKEN
      # Rolls back when the stage fails, and never for an inconclusive one.
      - name: cache-rollback
        type: rollback
        url: http://shadowd.shadowd:8080/v1/hooks/flagger/rollback
        metadata:
          stage: monitor-language
          token: THE-READ-TOKEN
