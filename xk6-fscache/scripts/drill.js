// Grants and revokes entitlement and BYOK through your app at APP_URL, and reads each back.
// A stage with `drills: true` counts these changes, which real traffic makes too rarely.
import { Shadowd, thresholds } from '../index.js';
import { app, appThresholds } from './lib/app.js';
import { changesScenario, makeChanges } from './lib/trials.js';

/** @import { Run } from '../index.js' */

const stages = (__ENV.STAGES || 'consider-entitlement,consider-byok').split(',');
const shadowd = new Shadowd();

export const options = { scenarios: { changes: changesScenario }, thresholds: { ...thresholds(...stages), ...appThresholds } };

export function setup() {
  const run = shadowd.start(...stages);
  run.stages.forEach(app.verify);
  return run;
}

export const changes = (/** @type {Run} */ run) => makeChanges(run, app);

// These two are shares of reads. Nearly every read of a drill follows a write, so only real traffic can meet them.
export const teardown = (/** @type {Run} */ run) => shadowd.finish(run, { waive: ['max_stale', 'min_hit_rate'] });
