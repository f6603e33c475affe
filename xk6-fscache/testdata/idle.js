// Compares nothing.
import { Shadowd, thresholds } from '../index.js';

const shadowd = new Shadowd();
const stages = __ENV.STAGE ? [__ENV.STAGE] : [];

export const options = { thresholds: thresholds(...stages) };

export const setup = () => shadowd.start(...stages);

export default function () {}

export const teardown = (/** @type {import('../index.js').Run} */ run) => shadowd.finish(run, { quietSeconds: 0 });
