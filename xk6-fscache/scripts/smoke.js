// Does a change reach the cache, in every namespace? It needs `shadowd serve --sandbox`.
import { entity, Shadowd, thresholds } from '../index.js';
import { sandbox } from './lib/sandbox.js';
import { testChanges } from './lib/trials.js';

const shadowd = new Shadowd();

export const options = { thresholds: thresholds() };

export const setup = () => shadowd.start();

/** @param {import('../index.js').Run} run */
export default function (run) {
  run.namespaces.forEach(({ name }, n) => testChanges(run, sandbox(shadowd), name, [entity(run, n)], 1));
}
