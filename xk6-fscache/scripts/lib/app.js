// How the scripts drive an app. As written it fits examples/python-app: change the routes and bodies to yours.
import { check } from 'k6';
import http from 'k6/http';

const url = (__ENV.APP_URL ?? '').replace(/\/+$/, '');
const headers = { 'Content-Type': 'application/json', ...(__ENV.APP_TOKEN && { Authorization: `Bearer ${__ENV.APP_TOKEN}` }) };

/**
 * The body that gives a namespace its nth value. Access is granted and revoked in turn.
 * @type {Record<string, (n: number) => object>}
 */
const bodies = {
  user_language: (n) => ({ language: `language-${n}` }),
  user_transcription_prefs: (n) => ({ 'transcription_preferences.vocabulary': [`word-${n}`] }),
  user_ai_profile: (n) => ({ ai_user_profile: { revision: n } }),
  user_subscription: (n) => ({ subscription: { plan: n % 2 ? 'basic' : 'unlimited', status: 'active', revision: n } }),
  user_byok: (n) => ({ byok: { active: n % 2 === 0, revision: n } }),
};

/** @type {import('./trials.js').Target} */
export const app = {
  verify({ namespaces }) {
    if (!url) {
      throw new Error("set APP_URL to your app's address");
    }
    const missing = namespaces.filter((namespace) => !bodies[namespace]);
    if (missing.length > 0) {
      throw new Error(`add a write of ${missing.join(' and ')} to lib/app.js`);
    }
  },
  read(namespace, ids) {
    for (const id of ids) {
      send('read', 'GET', `/users/${encodeURIComponent(id)}/${namespace}`, null);
    }
  },
  write(namespace, id, n, invalidate) {
    send('write', 'PATCH', `/users/${encodeURIComponent(id)}${invalidate ? '' : '?forget=all'}`, JSON.stringify(bodies[namespace](n)));
  },
};

/** A request that the app refuses fails the run. */
export const appThresholds = { 'checks{target:app}': ['rate==1'] };

/**
 * @param {string} name keeps ids out of k6's tags
 * @param {string} method
 * @param {string} path
 * @param {string | null} body
 */
function send(name, method, path, body) {
  const response = http.request(method, url + path, body, { headers, tags: { name } });
  check(response, { [`the app answers a ${name}`]: ({ status }) => status >= 200 && status < 300 }, { target: 'app' });
}
