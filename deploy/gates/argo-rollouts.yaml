# An inconclusive gate meets neither condition, which pauses the rollout.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: cache-gate
spec:
  args:
    - name: stage
    - name: token
      valueFrom:
        secretKeyRef: {name: shadowd, key: SHADOWD_READ_TOKEN}
  metrics:
    - name: verdict
      successCondition: result == "pass"
      failureCondition: result == "fail"
      provider:
        web:
          url: "http://shadowd.shadowd:8080/v1/gates/{{args.stage}}"
          timeoutSeconds: 15
          jsonPath: "{$.verdict}"
          headers:
            - key: Authorization
              value: "Bearer {{args.token}}"
