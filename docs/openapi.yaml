openapi: 3.0.3
info:
  title: shadowd
  version: "1"
  description: api.md explains the events and the tokens. A daemon without a token needs none.
servers:
  - url: http://127.0.0.1:8080
security:
  - token: []
paths:
  /v1/events:
    post:
      summary: Mirror reads and invalidations
      requestBody:
        required: true
        description: One JSON object a line, each an Event or a Sender. Content-Encoding may be gzip.
        content:
          application/x-ndjson:
            schema: {type: string}
            example: |
              {"op":"sender","sender":"pod-7","seq":41,"sent_at":1781460004.0,"lost":0}
              {"op":"read","namespace":"lang","id":"uid_123","at":1781460000.123,"took":0.012,"result":"disabled","value":"en"}
              {"op":"invalidate","namespace":"lang","id":"uid_123","at":1781460003500}
      responses:
        "202": {description: The good lines are taken, content: {application/json: {schema: {$ref: "#/components/schemas/IngestReply"}}}}
        "429": {$ref: "#/components/responses/Retry"}
        "503": {$ref: "#/components/responses/Retry"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/check:
    post:
      summary: Read one entity through cache and source, now
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CheckRequest"}
            example: {namespace: lang, id: uid_123}
      responses:
        "200": {description: The result, content: {application/json: {schema: {$ref: "#/components/schemas/CheckReply"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/checks:
    post:
      summary: Check several entities
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: array, minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/CheckRequest"}}
            example: [{namespace: lang, id: uid_123}]
      responses:
        "200":
          description: "The results, in order"
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/CheckReply"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/findings:
    get:
      summary: List findings, latest first
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, default: 1000}}
        - {name: id, in: query, schema: {type: string}}
        - {name: namespace, in: query, schema: {type: string}}
        - {name: mode, in: query, schema: {$ref: "#/components/schemas/Mode"}}
        - {name: cause, in: query, schema: {$ref: "#/components/schemas/Cause"}}
        - {name: entity, in: query, schema: {type: string}, description: The digest that a finding shows}
        - {name: run, in: query, schema: {type: string}, description: Empty for real traffic alone}
      responses:
        "200": {description: The findings, content: {application/json: {schema: {$ref: "#/components/schemas/Findings"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/gates:
    get:
      summary: Decide every stage
      parameters: [{$ref: "#/components/parameters/Run"}]
      responses:
        "200": {description: The decisions, content: {application/json: {schema: {$ref: "#/components/schemas/Gates"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/gates/{stage}:
    get:
      summary: Decide one stage
      parameters: [{$ref: "#/components/parameters/Stage"}, {$ref: "#/components/parameters/Run"}]
      responses:
        "200": {$ref: "#/components/responses/Gate"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/gates/{stage}/reset:
    post:
      summary: Discard a stage's evidence, on the record
      parameters: [{$ref: "#/components/parameters/Stage"}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [reason], properties: {reason: {type: string, maxLength: 500}}}
            example: {reason: fixed the writer}
      responses:
        "200": {$ref: "#/components/responses/Gate"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/hooks/flagger/confirm:
    post:
      summary: Succeed only if the stage passes
      security: []
      requestBody: {$ref: "#/components/requestBodies/Flagger"}
      responses:
        "200": {$ref: "#/components/responses/Gate"}
        "412": {$ref: "#/components/responses/Refusal"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/hooks/flagger/rollback:
    post:
      summary: Succeed only if the stage fails
      security: []
      requestBody: {$ref: "#/components/requestBodies/Flagger"}
      responses:
        "200": {$ref: "#/components/responses/Gate"}
        "412": {$ref: "#/components/responses/Refusal"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/report:
    get:
      summary: The data of a rollout report
      parameters: [{$ref: "#/components/parameters/Run"}]
      responses:
        "200": {description: For `shadowd report` of the same version, content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/namespaces:
    get:
      summary: The configured namespaces
      responses:
        "200": {description: The namespaces, content: {application/json: {schema: {$ref: "#/components/schemas/Namespaces"}}}}
  /v1/namespaces/{namespace}/serving:
    get:
      summary: Who still reads the app's cache
      parameters: [{name: namespace, in: path, required: true, schema: {type: string}}]
      responses:
        "200": {description: The latest reads, content: {application/json: {schema: {$ref: "#/components/schemas/Serving"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /:
    get:
      summary: The status page
      parameters: [{$ref: "#/components/parameters/Run"}]
      responses:
        "200": {description: The rollout report, content: {text/html: {schema: {type: string}}}}
  /metrics:
    get:
      summary: Prometheus metrics
      responses:
        "200": {description: Text or OpenMetrics, content: {text/plain: {schema: {type: string}}}}
  /-/healthy:
    get:
      summary: The process is up
      security: []
      responses:
        "200": {description: Up, content: {application/json: {schema: {type: object}}}}
  /-/ready:
    get:
      summary: A batch sent now would be judged
      security: []
      responses:
        "200": {description: Ready, content: {application/json: {schema: {$ref: "#/components/schemas/Readiness"}}}}
        "503": {description: Not ready, content: {application/json: {schema: {$ref: "#/components/schemas/Readiness"}}}}
  /sandbox:
    get:
      summary: The addresses of the embedded stores. Only with --sandbox
      responses:
        "200": {description: The addresses, content: {application/json: {schema: {$ref: "#/components/schemas/Sandbox"}}}}
  /sandbox/change:
    post:
      summary: Change a test entity, with or without its invalidation. Only with --sandbox
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [namespace, id]
              properties: {namespace: {type: string}, id: {type: string}, invalidate: {type: boolean, default: true}}
            example: {namespace: lang, id: loadtest-run-1, invalidate: false}
      responses:
        "200": {description: What changed, content: {application/json: {schema: {$ref: "#/components/schemas/Change"}}}}
        default: {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    Stage: {name: stage, in: path, required: true, schema: {type: string}}
    Run: {name: run, in: query, schema: {type: string, minLength: 1}, description: Judge this test run alone}
  requestBodies:
    Flagger:
      required: true
      content:
        application/json:
          schema:
            type: object
            properties:
              metadata: {type: object, required: [stage], properties: {stage: {type: string}, token: {type: string}}}
          example: {name: app, namespace: prod, phase: Progressing, metadata: {stage: language, token: the-read-token}}
  responses:
    Gate: {description: The decision, content: {application/json: {schema: {$ref: "#/components/schemas/Gate"}}}}
    Refusal: {description: Why not, content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
    Retry: {description: Send the same batch again, content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
  schemas:
    Time: {type: string, format: date-time}
    Instant: {oneOf: [{type: number, description: Unix seconds}, {$ref: "#/components/schemas/Time"}]}
    Names: {type: array, items: {type: string}}
    Counts: {type: object, additionalProperties: {type: integer}}
    Mode: {type: string, enum: [shadow, live, audit, control]}
    Verdict: {type: string, enum: [match, raced, unverified, stale, divergent, skipped]}
    Cause: {type: string, enum: [missed_invalidation, failed_invalidation, skipped_invalidation, fill_race, version_skew, unknown]}
    Decision: {type: string, enum: [pass, fail, inconclusive]}
    Result:
      type: string
      enum: [disabled, hit, miss, stale, set, set_error, redis_error, decode_error, payload_too_large, invalidate, invalidate_error]
    Error: {type: object, required: [error], properties: {error: {type: string}}}
    Event:
      type: object
      required: [op, namespace, id, at]
      properties:
        op: {type: string, enum: [read, invalidate]}
        namespace: {type: string}
        id: {type: string}
        at: {$ref: "#/components/schemas/Instant"}
        took: {type: number, minimum: 0, maximum: 600}
        result: {$ref: "#/components/schemas/Result"}
        value: {nullable: true}
        traceparent: {type: string}
    Sender:
      type: object
      required: [op, sender, seq, sent_at]
      properties:
        op: {type: string, enum: [sender]}
        sender: {type: string}
        seq: {type: integer, minimum: 1}
        sent_at: {$ref: "#/components/schemas/Instant"}
        through: {$ref: "#/components/schemas/Instant"}
        lost: {type: integer, minimum: 0}
        revision: {type: string}
        sample_rate: {type: number, minimum: 0, maximum: 1}
        global_version: {type: integer}
        policies: {type: object, additionalProperties: {type: object, properties: {ttl: {type: number}, version: {type: integer}}}}
        closing: {type: boolean}
    IngestReply:
      type: object
      required: [accepted, rejected, errors]
      properties:
        accepted: {type: integer}
        rejected: {type: integer}
        duplicates: {type: integer}
        errors: {type: array, items: {type: object, required: [line, message], properties: {line: {type: integer}, message: {type: string}}}}
    CheckRequest: {type: object, required: [namespace, id], properties: {namespace: {type: string}, id: {type: string}}}
    CheckReply:
      type: object
      required: [namespace, mode, result, cache_seconds, source_seconds]
      properties:
        namespace: {type: string}
        mode: {$ref: "#/components/schemas/Mode"}
        result: {$ref: "#/components/schemas/Result"}
        verdict: {$ref: "#/components/schemas/Verdict"}
        cause: {$ref: "#/components/schemas/Cause"}
        age_seconds: {type: number}
        finding: {type: string}
        cache_seconds: {type: number}
        source_seconds: {type: number}
        error: {type: string, description: Why the source was not read}
    Findings:
      type: object
      required: [findings]
      properties:
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        warning: {type: string, description: Set while the state Redis can't be reached}
    Finding:
      type: object
      required: [id, at, first_at, namespace, mode, verdict, cause, age_seconds, reads, entity, sealed_id, fields, revision]
      properties:
        id: {type: string}
        at: {$ref: "#/components/schemas/Time"}
        first_at: {$ref: "#/components/schemas/Time"}
        namespace: {type: string}
        mode: {$ref: "#/components/schemas/Mode"}
        verdict: {$ref: "#/components/schemas/Verdict"}
        cause: {$ref: "#/components/schemas/Cause"}
        age_seconds: {type: number, description: "From the superseding write to the latest wrong read, which is `at`"}
        age_is_lower_bound: {type: boolean}
        superseded_at: {$ref: "#/components/schemas/Time"}
        reads: {type: integer}
        entity: {type: string, description: A keyed digest of the id}
        sealed_id: {type: string, description: "The id, which `shadowd inspect` opens with the secret"}
        fields: {$ref: "#/components/schemas/Names"}
        revision: {type: string, description: Of the instance that was served the value}
        access: {type: string, enum: [wrong_grant, wrong_denial]}
        run: {type: string}
        trace_id: {type: string}
        timeline: {type: array, items: {$ref: "#/components/schemas/Moment"}}
    Moment:
      type: object
      properties: {at: {$ref: "#/components/schemas/Time"}, what: {type: string, enum: [fill, write, invalidation]}, detail: {type: string}}
    Gates:
      type: object
      required: [verdict, summary, gates]
      properties:
        verdict: {$ref: "#/components/schemas/Decision"}
        summary: {type: string}
        gates: {type: array, items: {$ref: "#/components/schemas/Gate"}}
    Gate:
      type: object
      required: [stage, verdict, summary, mode, namespaces, checks, limits, pending, coverage, not_tested, resets]
      properties:
        stage: {type: string}
        verdict: {$ref: "#/components/schemas/Decision"}
        summary: {type: string}
        mode: {$ref: "#/components/schemas/Mode"}
        namespaces: {$ref: "#/components/schemas/Names"}
        run: {type: string}
        checks: {type: array, items: {$ref: "#/components/schemas/Check"}}
        limits: {$ref: "#/components/schemas/Limits"}
        pending: {type: integer, description: Events of the run that have no verdict yet}
        coverage: {type: array, items: {$ref: "#/components/schemas/Coverage"}}
        not_tested: {$ref: "#/components/schemas/Names"}
        resets: {type: array, items: {$ref: "#/components/schemas/Reset"}}
        passed_at: {$ref: "#/components/schemas/Time"}
    Check:
      type: object
      required: [name, verdict, value, bound, limit, samples, message]
      properties:
        name: {type: string}
        namespace: {type: string}
        verdict: {$ref: "#/components/schemas/Decision"}
        unit: {type: string, enum: [share, count, seconds, number]}
        value: {type: number, nullable: true}
        bound: {type: number, nullable: true, description: "One-sided, at 99.9%"}
        limit: {type: number, nullable: true}
        samples: {type: integer}
        message: {type: string}
        eta_seconds: {type: number}
    Limits:
      type: object
      properties:
        max_stale: {type: number}
        max_stale_changes: {type: number}
        min_hit_rate: {type: number}
        min_entities: {type: integer}
        max_raced: {type: number}
        max_unverified: {type: number}
        max_errors: {type: number}
        critical: {$ref: "#/components/schemas/Names"}
    Coverage:
      type: object
      properties:
        namespace: {type: string}
        since: {$ref: "#/components/schemas/Time"}
        reads: {type: integer}
        hits: {type: integer}
        verdicts: {$ref: "#/components/schemas/Counts"}
        entities: {type: integer}
        tested_changes: {type: integer}
        stale_changes: {type: integer}
        drill_changes: {type: integer}
        stale_drill_changes: {type: integer}
        audited_wrong: {type: integer}
        wrong_grants: {type: integer}
        wrong_denials: {type: integer}
        causes: {$ref: "#/components/schemas/Counts"}
    Reset: {type: object, properties: {at: {$ref: "#/components/schemas/Time"}, stage: {type: string}, reason: {type: string}}}
    Namespaces:
      type: object
      properties:
        global_version: {type: integer}
        test_prefix: {type: string}
        tolerance_seconds: {type: number}
        namespaces: {type: array, items: {$ref: "#/components/schemas/Namespace"}}
    Namespace:
      type: object
      properties: {name: {type: string}, ttl: {type: number}, version: {type: integer}, critical: {type: boolean}}
    Serving:
      type: object
      properties:
        namespace: {type: string}
        now: {$ref: "#/components/schemas/Time"}
        last_hits: {type: object, additionalProperties: {$ref: "#/components/schemas/Time"}, description: By revision}
        last_cached_read: {$ref: "#/components/schemas/Time"}
        last_uncached_read: {$ref: "#/components/schemas/Time"}
    Readiness: {type: object, properties: {ready: {type: boolean}, waiting: {$ref: "#/components/schemas/Names"}}}
    Sandbox: {type: object, properties: {redis_url: {type: string}, firestore_addr: {type: string}, project: {type: string}}}
    Change: {type: object, properties: {commit_time: {$ref: "#/components/schemas/Time"}, changed: {$ref: "#/components/schemas/Names"}}}
