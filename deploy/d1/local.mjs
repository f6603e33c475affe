// Runs the Worker on loopback in workerd, with an empty database:  TOKEN=secret node local.mjs PORT
import { readFileSync } from "node:fs";
import { Miniflare } from "miniflare";

const read = (name) => readFileSync(new URL(name, import.meta.url), "utf8");
const config = JSON.parse(read("wrangler.json"));

const worker = new Miniflare({
  host: "127.0.0.1",
  port: Number(process.argv[2]),
  cf: false,
  telemetry: { enabled: false },
  modules: [{ type: "ESModule", path: config.main, contents: read(config.main) }],
  compatibilityDate: config.compatibility_date,
  compatibilityFlags: config.compatibility_flags,
  d1Databases: config.d1_databases.map(({ binding }) => binding),
  bindings: { TOKEN: process.env.TOKEN ?? "", READ_TOKEN: process.env.READ_TOKEN ?? "" },
});
console.log(`ready on ${await worker.ready}`);
