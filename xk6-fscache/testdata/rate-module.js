import { Shadowd, thresholds } from '../index.js';

const shadowd = new Shadowd();

export const options = { thresholds: thresholds() };

export default function () {
  shadowd.check('user_language', `loadtest-rate-${Math.floor(Math.random() * 1000)}`);
}
