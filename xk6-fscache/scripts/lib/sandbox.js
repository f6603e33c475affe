/**
 * Stands in for an app, on `shadowd serve --sandbox`.
 * @param {import('../../index.js').Shadowd} shadowd
 * @returns {import('./trials.js').Target}
 */
export const sandbox = (shadowd) => ({
  verify({ stage, mode }) {
    if (mode !== 'shadow') {
      throw new Error(`${stage} is a ${mode} stage, which judges an app's own reads: set APP_URL`);
    }
  },
  read: (namespace, ids) => shadowd.checkAll(ids.map((id) => ({ namespace, id }))),
  write: (namespace, id, _n, invalidate) => shadowd.change(namespace, id, { invalidate }),
});
