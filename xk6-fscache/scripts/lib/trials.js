// Makes tested changes: a fill, a write, and a read after the tolerance but within the TTL.
import { sleep } from 'k6';
import execution from 'k6/execution';

import { entity } from '../../index.js';
import { setting } from './settings.js';

/** @import { Limits, Run, Stage } from '../../index.js' */

/**
 * @typedef {object} Target
 * @property {(stage: Stage) => void} verify throws if it can't test the stage
 * @property {(namespace: string, ids: string[]) => unknown} read
 * @property {(namespace: string, id: string, n: number, invalidate: boolean) => unknown} write
 */

const writers = setting('WRITERS', 10);
const forget = setting('FORGET', 0);
const changesPerEntity = 10; // the gate counts no more
const entitiesAtOnce = 25; // few enough to write and read within a TTL
const entitiesPerNamespace = 1e9;

/** A k6 scenario that calls the script's `changes` function once for each writer. */
export const changesScenario = { executor: 'shared-iterations', exec: 'changes', vus: writers, iterations: writers, maxDuration: '1h' };

/**
 * The clean changes that bring the gate's 99.9% bound within the limit, and a fifth more.
 * @param {Limits} limits
 */
const changesNeeded = (limits) => Math.max(1, Math.ceil((1.2 * Math.log(0.001)) / Math.log1p(-limits.max_stale_changes)));

/**
 * Makes this writer's share of the changes that the run's stages need.
 * @param {Run} run
 * @param {Target} target
 */
export function makeChanges(run, target) {
  for (const { namespaces, limits } of run.stages) {
    const changes = setting('CHANGES', changesNeeded(limits));
    const entities = Math.max(limits.min_entities, Math.ceil(changes / changesPerEntity), 1);
    for (const namespace of namespaces) {
      // Namespaces can share a field, so each has entities of its own.
      const first = entitiesPerNamespace * (1 + run.namespaces.findIndex(({ name }) => name === namespace));
      const ids = [];
      for (let n = execution.scenario.iterationInTest; n < entities; n += writers) {
        ids.push(entity(run, first + n));
      }
      while (ids.length > 0) {
        testChanges(run, target, namespace, ids.splice(0, entitiesAtOnce), Math.ceil(changes / entities));
      }
    }
  }
}

/**
 * @param {Run} run
 * @param {Target} target
 * @param {string} namespace
 * @param {string[]} ids
 * @param {number} rounds
 */
export function testChanges(run, target, namespace, ids, rounds) {
  // With access granted first, the first change tested is the one that matters most: a revocation.
  ids.forEach((id) => target.write(namespace, id, 0, true));
  target.read(namespace, ids); // a fill
  target.read(namespace, ids); // a hit, which counts toward min_entities
  for (let n = 1; n <= rounds; n++) {
    ids.forEach((id) => target.write(namespace, id, n, Math.random() >= forget));
    sleep(run.tolerance_seconds + 0.25);
    target.read(namespace, ids);
  }
}
