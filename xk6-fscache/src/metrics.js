import { check } from 'k6';
import { Counter, Rate, Trend } from 'k6/metrics';

/** @import * as api from '../index.js' */

const hits = new Rate('fscache_hits');
const verdicts = new Counter('fscache_verdicts');
const cacheDuration = new Trend('fscache_cache_duration', true);
const sourceDuration = new Trend('fscache_source_duration', true);
const gatePassed = new Counter('fscache_gate_passed');
const judgedHits = new Counter('fscache_judged_hits');
const limitUsed = new Trend('fscache_limit_used');
export const errors = new Counter('fscache_errors');

const limits = ['max_stale', 'max_stale_changes', 'min_hit_rate', 'max_errors'];

/**
 * k6 fixes thresholds before a script may make a request. So these hold no limit of
 * their own: recordGate divides each measure by the daemon's limit, and 1 is all of it.
 * @type {typeof api.thresholds}
 */
export const thresholds = (...stages) => {
  /** @type {Record<string, string[]>} */
  const all = { dropped_iterations: ['count==0'], fscache_errors: ['count==0'] };
  if (stages.length === 0) {
    all['fscache_verdicts{verdict:match}'] = ['count>0'];
    all['fscache_verdicts{verdict:stale}'] = ['count==0'];
    all['fscache_verdicts{verdict:divergent}'] = ['count==0'];
  }
  for (const stage of stages) {
    if (!/^[\w.-]+$/.test(stage ?? '')) {
      throw new Error(`thresholds needs the name of a stage, not ${JSON.stringify(stage)}`);
    }
    // A counter, as k6 passes some thresholds that have no samples, and a skipped teardown leaves none.
    all[`fscache_gate_passed{stage:${stage}}`] = ['count>0'];
    all[`fscache_judged_hits{stage:${stage}}`] = ['count>0'];
    for (const limit of limits) {
      all[`fscache_limit_used{stage:${stage},limit:${limit}}`] = ['max<=1'];
    }
  }
  return all;
};

/** @param {api.CheckReply} reply */
export function recordCheck(reply) {
  const { namespace, result, verdict } = reply;
  const tags = { namespace };
  hits.add(result === 'hit', tags);
  cacheDuration.add(reply.cache_seconds * 1000, tags);
  if (verdict) {
    verdicts.add(1, { namespace, verdict });
  }
  if (reply.error) {
    errors.add(1, tags);
  } else {
    sourceDuration.add(reply.source_seconds * 1000, tags);
  }
  return reply;
}

/**
 * @param {api.Gate} gate
 * @param {string[]} waive
 */
export function recordGate(gate, waive) {
  const { stage } = gate;
  const binding = gate.checks.filter(({ name }) => !waive.includes(name));
  for (const { name, namespace = '', value, limit } of binding) {
    if (limits.includes(name) && value !== null && limit !== null) {
      const [part, whole] = name.startsWith('min_') ? [limit, value] : [value, limit];
      limitUsed.add(part && part / Math.max(whole, 1e-9), { stage, namespace, limit: name });
    }
  }
  for (const coverage of gate.coverage) {
    judgedHits.add(coverage.hits - coverage.verdicts.skipped, { stage, namespace: coverage.namespace });
  }
  const open = binding.filter(({ verdict }) => verdict !== 'pass');
  gatePassed.add(open.length === 0, { stage });
  const waived = gate.checks.filter(({ name, verdict }) => verdict !== 'pass' && waive.includes(name)).map(({ name }) => name);
  show(waived.length === 0 ? gate.summary : `${stage} ${open.length === 0 ? 'passes' : 'does not pass'}, with ${waived.join(', ')} waived.`, open.length === 0);
  for (const { name, namespace = stage, verdict, message } of open) {
    show(`${namespace}, ${name}: ${verdict}: ${message}`, false);
  }
}

/**
 * The name of a check is the only text that k6's own summary prints. It can't hold "::".
 * @param {string} text
 * @param {boolean} passed
 */
function show(text, passed) {
  check(passed, { [text.replace(/:{2,}/g, ':')]: () => passed });
}
