/**
 * Reads a number from the environment, or from `-e NAME=value`.
 * @param {string} name
 * @param {number} fallback
 */
export function setting(name, fallback) {
  const value = Number(__ENV[name] || fallback);
  if (!Number.isFinite(value) || value < 0) {
    throw new Error(`${name} must be a number from 0, not ${JSON.stringify(__ENV[name])}`);
  }
  return value;
}
