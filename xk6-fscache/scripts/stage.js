// One stage of the rollout: Zipf reads at a fixed rate, beside the changes that its gate needs.
// With APP_URL it drives your app, and without it the sandbox.
import { Shadowd, thresholds, zipf } from '../index.js';
import { app, appThresholds } from './lib/app.js';
import { sandbox } from './lib/sandbox.js';
import { setting } from './lib/settings.js';
import { changesScenario, makeChanges } from './lib/trials.js';

/** @import { Run } from '../index.js' */

const stage = __ENV.STAGE || 'enable-language';
const shadowd = new Shadowd();
const target = __ENV.APP_URL ? app : sandbox(shadowd);
const pick = zipf(setting('ENTITIES', 1000), setting('ZIPF', 1));

export const options = {
  scenarios: {
    reads: { executor: 'constant-arrival-rate', rate: setting('RATE', 400), duration: __ENV.DURATION || '30s', preAllocatedVUs: setting('READERS', 200) },
    changes: changesScenario,
  },
  thresholds: { ...thresholds(stage), ...(target === app && appThresholds) },
};

export function setup() {
  const run = shadowd.start(stage);
  run.stages.forEach(target.verify);
  return run;
}

/** @param {Run} run */
export default function (run) {
  run.stages[0].namespaces.forEach((namespace) => target.read(namespace, [pick(run)]));
}

export const changes = (/** @type {Run} */ run) => makeChanges(run, target);

export const teardown = (/** @type {Run} */ run) => shadowd.finish(run);
