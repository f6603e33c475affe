// The same requests as rate-module.js, with nothing made of the replies.
import http from 'k6/http';

const url = `${__ENV.SHADOWD_URL}/v1/check`;
const params = { headers: { Authorization: `Bearer ${__ENV.SHADOWD_TOKEN}` } };

export const options = { thresholds: { http_req_failed: ['rate==0'] } };

export default function () {
  http.post(url, JSON.stringify({ namespace: 'user_language', id: `loadtest-rate-${Math.floor(Math.random() * 1000)}` }), params);
}
