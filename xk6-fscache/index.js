// A module for a stock k6 binary. index.d.ts describes it.
export { Shadowd } from './src/shadowd.js';
export { entity, key, zipf } from './src/entities.js';
export { thresholds } from './src/metrics.js';
