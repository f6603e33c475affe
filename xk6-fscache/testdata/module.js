// Uses each part of the module. It prints what the Go test compares, and fails a check for the rest.
import { check, sleep } from 'k6';

import { entity, key, Shadowd, zipf } from '../index.js';

const shadowd = new Shadowd();

export const options = { thresholds: { 'checks{part:module}': ['rate==1'], iterations: ['count==1'] } };

export const setup = () => shadowd.start('language');

const expect = (/** @type {string} */ what, /** @type {boolean} */ holds) => check(holds, { [what]: () => holds }, { part: 'module' });

/**
 * @param {string} reason
 * @param {() => unknown} call
 */
function refuses(reason, call) {
  let message = '';
  try {
    call();
  } catch (error) {
    message = String(error);
  }
  expect(`refuses with "${reason}"`, message.includes(reason));
}

/** @param {import('../index.js').Run} run */
function picksByZipf(run) {
  const draws = 10000;
  for (const exponent of [0, 0.7, 1, 2.5]) {
    const pick = zipf(5, exponent);
    const picks = Array.from({ length: draws }, () => pick(run));
    const weights = [1, 2, 3, 4, 5].map((rank) => rank ** -exponent);
    const total = weights.reduce((sum, weight) => sum + weight);
    weights.forEach((weight, n) => {
      const seen = picks.filter((id) => id === entity(run, n)).length;
      const expected = (draws * weight) / total;
      expect(`zipf ${exponent} picks entity ${n} in proportion`, Math.abs(seen - expected) < 6 * Math.sqrt(expected));
    });
  }
}

/** @param {import('../index.js').Run} run */
export default function (run) {
  const namespace = 'user_language';
  const id = entity(run, 0);
  console.info(key(run, namespace, 'zoë?>~😀'));
  picksByZipf(run);

  expect('a first read misses', shadowd.check(namespace, id).result === 'miss');
  const replies = shadowd.checkAll(Array.from({ length: 1001 }, (_, n) => ({ namespace, id: entity(run, 1000 - n) })));
  expect('a long batch keeps its order', replies.length === 1001 && replies.findIndex(({ verdict }) => verdict === 'match') === 1000);
  shadowd.change(namespace, id, { invalidate: false });
  sleep(run.tolerance_seconds + 0.1);
  expect('a forgotten invalidation is stale', shadowd.check(namespace, id).verdict === 'stale');

  shadowd.mirror([{ op: 'read', namespace, id: entity(run, 2000), result: 'disabled', value: '' }]);
  const [gate] = shadowd.finish(run, { quietSeconds: 0 });
  expect('finish waits for a mirrored read', gate.coverage[0].reads === 1004);

  refuses('not one of those configured', () => shadowd.check('absent', id));
  refuses('slash', () => shadowd.mirror([{ op: 'invalidate', namespace, id: 'a/b' }]));
  refuses('test entity', () => shadowd.change(namespace, 'ada'));
  refuses('no such stage', () => shadowd.start('absent'));
  refuses('SHADOWD_TOKEN', () => new Shadowd({ token: 'wrong' }).start());
  refuses('no namespace absent', () => key(run, 'absent', id));
  refuses('whole count', () => zipf(0));
}
