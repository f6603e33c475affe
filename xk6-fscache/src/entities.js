import { b64encode } from 'k6/encoding';

/** @import * as api from '../index.js' */

/** @type {typeof api.entity} */
export const entity = (run, n) => `${run.test_prefix}${run.name}-${n}`;

/** @type {typeof api.key} */
export const key = (run, namespace, id) => {
  const policy = run.namespaces.find(({ name }) => name === namespace);
  if (!policy) {
    throw new Error(`the daemon has no namespace ${namespace}`);
  }
  return `fs:v${run.global_version}:${namespace}:v${policy.version}:b64:${b64encode(id, 'rawurl')}`;
};

/**
 * Rejection-inversion (Hörmann and Derflinger, 1996) needs no table, which every VU would have to hold.
 * @type {typeof api.zipf}
 */
export const zipf = (count, exponent = 1) => {
  if (!Number.isInteger(count) || count < 1 || !Number.isFinite(exponent) || exponent < 0) {
    throw new Error(`zipf needs a whole count from 1 and an exponent from 0, not ${count} and ${exponent}`);
  }
  const power = 1 - exponent;
  const area = power === 0 ? Math.log : (/** @type {number} */ x) => Math.expm1(power * Math.log(x)) / power;
  const inverse = power === 0 ? Math.exp : (/** @type {number} */ y) => Math.exp(Math.log1p(power * y) / power);
  const least = area(1.5) - 1;
  const span = area(count + 0.5) - least;
  return (run) => {
    for (;;) {
      const point = least + span * Math.random();
      const rank = Math.min(Math.max(Math.round(inverse(point)), 1), count);
      if (point >= area(rank + 0.5) - rank ** -exponent) {
        return entity(run, rank - 1);
      }
    }
  };
};
