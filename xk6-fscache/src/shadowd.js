import { sleep } from 'k6';
import http from 'k6/http';

import { errors, recordCheck, recordGate } from './metrics.js';

/** @import * as api from '../index.js' */

const maxChecks = 1000;
const pollSeconds = 0.25;

/** @implements {api.Shadowd} */
export class Shadowd {
  #url;
  #params;

  /** @param {api.Connection} connection */
  constructor({ url = __ENV.SHADOWD_URL || 'http://127.0.0.1:8080', token = __ENV.SHADOWD_TOKEN } = {}) {
    this.#url = url.replace(/\/+$/, '');
    /** @type {import('k6/http').RefinedParams<'text'>} */
    const params = { responseType: 'text' };
    this.#params = token ? { ...params, headers: { Authorization: `Bearer ${token}` } } : params;
  }

  /** @type {api.Shadowd['start']} */
  start(...stages) {
    const name = __ENV.SHADOWD_RUN || `k6${Date.now().toString(36)}${Math.random().toString(36).slice(2, 6)}`;
    if (!/^[\w.-]{1,64}$/.test(name)) {
      throw new Error('SHADOWD_RUN must be up to 64 letters, digits, `_`, `.` and `-`');
    }
    const run = { ...this.#call('/v1/namespaces'), name };
    run.stages = stages.map((stage) => {
      const { mode, namespaces, limits } = this.#gate(stage, name);
      return { stage, mode, namespaces, limits };
    });
    console.info(`test run ${name}`);
    return run;
  }

  /** @type {api.Shadowd['check']} */
  check(namespace, id) {
    return recordCheck(this.#call('/v1/check', JSON.stringify({ namespace, id })));
  }

  /** @type {api.Shadowd['checkAll']} */
  checkAll(requests) {
    const replies = [];
    for (let from = 0; from < requests.length; from += maxChecks) {
      replies.push(...this.#call('/v1/checks', JSON.stringify(requests.slice(from, from + maxChecks))));
    }
    return replies.map(recordCheck);
  }

  /** @type {api.Shadowd['mirror']} */
  mirror(events) {
    const now = Date.now() / 1000;
    const reply = this.#call('/v1/events', events.map((event) => JSON.stringify({ ...event, at: event.at ?? now })).join('\n'));
    if (reply.rejected > 0) {
      fail(`${reply.rejected} of ${events.length} events were rejected; number ${reply.errors[0].line}: ${reply.errors[0].message}`);
    }
  }

  /** @type {api.Shadowd['change']} */
  change(namespace, id, { invalidate = true } = {}) {
    return this.#call('/sandbox/change', JSON.stringify({ namespace, id, invalidate }));
  }

  /** @type {api.Shadowd['finish']} */
  finish(run, { waitSeconds = 45, quietSeconds = 2, waive = [] } = {}) {
    const deadline = Date.now() + waitSeconds * 1000;
    let lastReads = -1;
    let quietAt = 0;
    for (; ; sleep(pollSeconds)) {
      const gates = run.stages.map(({ stage }) => this.#gate(stage, run.name));
      const reads = gates.flatMap(({ coverage }) => coverage).reduce((sum, c) => sum + c.reads, 0);
      if (reads !== lastReads) {
        [lastReads, quietAt] = [reads, Date.now() + quietSeconds * 1000];
      }
      const settled = Date.now() >= quietAt && gates.every(({ pending }) => pending === 0);
      if (settled || Date.now() >= deadline) {
        gates.forEach((gate) => recordGate(gate, waive));
        return settled ? gates : fail(`the run was still being judged after ${waitSeconds} s`);
      }
    }
  }

  /**
   * @param {string} stage
   * @param {string} run
   * @returns {api.Gate}
   */
  #gate(stage, run) {
    return this.#call(`/v1/gates/${encodeURIComponent(stage)}?run=${encodeURIComponent(run)}`);
  }

  /**
   * Sends a GET, or with a body a POST.
   * @param {string} path
   * @param {string} [body]
   */
  #call(path, body) {
    const response = http.request(body === undefined ? 'GET' : 'POST', this.#url + path, body, this.#params);
    const { status } = response;
    if (status === 200 || status === 202) {
      try {
        return JSON.parse(response.body);
      } catch {
        fail(`${path}: the reply is not JSON; is SHADOWD_URL the daemon's address?`);
      }
    }
    if (status === 404 && path.startsWith('/sandbox/')) {
      fail('only `shadowd serve --sandbox` changes entities; with any other daemon, write through your app');
    }
    return fail(`${path}: ${status === 0 ? response.error : `${status} ${response.body.trim().slice(0, 500)}`}`);
  }
}

/**
 * An exception in an iteration doesn't fail a k6 run, so it is counted too.
 * @param {string} reason
 * @returns {never}
 */
function fail(reason) {
  errors.add(1);
  throw new Error(`shadowd: ${reason}`);
}
