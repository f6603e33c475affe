export type Mode = 'shadow' | 'live' | 'audit' | 'control';
export type Verdict = 'match' | 'raced' | 'unverified' | 'stale' | 'divergent' | 'skipped';
export type Decision = 'pass' | 'fail' | 'inconclusive';

export interface CheckRequest {
  namespace: string;
  id: string;
}

/** One read through cache and source. Only a hit has a verdict. */
export interface CheckReply {
  namespace: string;
  mode: Mode;
  result: 'hit' | 'miss' | 'stale' | 'redis_error' | 'decode_error';
  verdict?: Verdict;
  cause?: string;
  age_seconds?: number;
  /** An argument for `shadowd inspect`. */
  finding?: string;
  cache_seconds: number;
  source_seconds: number;
  /** Why the source was not read. */
  error?: string;
}

/** A read or an invalidation, as an app would mirror it. */
export interface Event extends CheckRequest {
  op: 'read' | 'invalidate';
  /** Unix seconds. It defaults to now. */
  at?: number;
  took?: number;
  result?: string;
  value?: unknown;
  traceparent?: string;
}

export interface Limits {
  max_stale: number;
  max_stale_changes: number;
  min_hit_rate: number;
  min_entities: number;
  max_raced: number;
  max_unverified: number;
  max_errors: number;
  critical: string[];
}

export interface Stage {
  stage: string;
  mode: Mode;
  namespaces: string[];
  limits: Limits;
}

export interface GateCheck {
  name: string;
  namespace?: string;
  verdict: Decision;
  value: number | null;
  bound: number | null;
  limit: number | null;
  samples: number;
  message: string;
}

export interface Gate extends Stage {
  verdict: Decision;
  summary: string;
  checks: GateCheck[];
  /** The events of the run that have no verdict yet. */
  pending: number;
  coverage: { namespace: string; reads: number; hits: number; verdicts: Record<Verdict, number>; tested_changes: number; stale_changes: number }[];
}

/** One test run. It is plain data with no secret in it, for `setup` to return. */
export interface Run {
  name: string;
  stages: Stage[];
  global_version: number;
  test_prefix: string;
  tolerance_seconds: number;
  namespaces: { name: string; ttl: number; version: number; critical: boolean }[];
}

export interface Connection {
  /** It defaults to SHADOWD_URL, or http://127.0.0.1:8080. */
  url?: string;
  /** It defaults to SHADOWD_TOKEN. */
  token?: string;
}

export interface FinishOptions {
  /** The longest wait for verdicts, 45 by default. Keep it under k6's teardownTimeout. */
  waitSeconds?: number;
  /** How long no new read must have reached the daemon, 2 by default, since apps mirror in batches. */
  quietSeconds?: number;
  /** Names of gate checks that this test is not meant to meet. */
  waive?: string[];
}

/** A daemon. A call that fails counts in fscache_errors, and throws. */
export class Shadowd {
  constructor(connection?: Connection);
  /** Names a new run, or the one in SHADOWD_RUN, and fetches the limits of its stages. Call it in `setup`. */
  start(...stages: string[]): Run;
  /** Reads one entity through cache and source. */
  check(namespace: string, id: string): CheckReply;
  /** Reads many, in as few requests as the daemon allows. The replies keep their order. */
  checkAll(requests: CheckRequest[]): CheckReply[];
  /** Sends events for the daemon to judge later. */
  mirror(events: Event[]): void;
  /** Changes a test entity's projection. Only `shadowd serve --sandbox` serves this. */
  change(namespace: string, id: string, options?: { invalidate?: boolean }): { commit_time: string; changed: string[] };
  /** Waits for the run's verdicts, then asks each stage's gate and reports the answers. Call it in `teardown`. */
  finish(run: Run, options?: FinishOptions): Gate[];
}

/** Thresholds that hold a run to each stage's gate. Without a stage, they allow no stale or divergent check. */
export function thresholds(...stages: string[]): Record<string, string[]>;

/** The id of the run's nth test entity. */
export function entity(run: Run, n: number): string;

/** Returns a picker of the run's entities 0 to count − 1, in which the nth has the weight (n + 1)^−exponent. The exponent defaults to 1. */
export function zipf(count: number, exponent?: number): (run: Run) => string;

/** An entity's key in the app's cache. */
export function key(run: Run, namespace: string, id: string): string;
