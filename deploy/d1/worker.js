// Runs a batch of SQL on the D1 binding DB, for shadowd's D1 store.
//
//   POST {"statements": [{"sql": "...", "params": [...]}]}  ->  {"rows": [[...]]}, of the last statement
//
// A blob travels as {"base64": "..."}. The secret TOKEN may run anything; READ_TOKEN, if set, only SELECT.
import { Buffer } from "node:buffer";

export default {
  async fetch(request, env) {
    if (request.method !== "POST") return refuse(405, "use POST");
    const mayWrite = await holds(request, env.TOKEN);
    if (!mayWrite && !(await holds(request, env.READ_TOKEN))) return refuse(401, "wrong token");

    const statements = (await request.json().catch(() => null))?.statements;
    if (!Array.isArray(statements) || statements.length === 0 || !statements.every(isStatement)) {
      return refuse(400, "malformed batch");
    }
    if (!mayWrite && !statements.every(({ sql }) => /^SELECT [^;]*$/.test(sql))) {
      return refuse(403, "this token only reads");
    }

    try {
      const results = await env.DB.batch(
        statements.map(({ sql, params = [] }) => env.DB.prepare(sql).bind(...params.map(fromWire))),
      );
      return Response.json({ rows: results.at(-1).results.map((row) => Object.values(row).map(toWire)) });
    } catch (error) {
      // Only the code goes back, since a message can quote a value. The client retries a 503.
      const code = /no such table|SQLITE_(ERROR|CONSTRAINT|TOOBIG|MISMATCH|AUTH|FULL)|D1_TYPE_ERROR/.exec(error.message);
      return code ? refuse(400, code[0]) : refuse(503, "D1 is unavailable");
    }
  },
};

// Comparing digests takes the same time whatever the token's length.
async function holds(request, token) {
  if (!token) return false;
  const digest = (text) => crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  const given = request.headers.get("Authorization") ?? "";
  return crypto.subtle.timingSafeEqual(await digest(given), await digest(`Bearer ${token}`));
}

function isStatement(statement) {
  return typeof statement?.sql === "string" && Array.isArray(statement.params ?? []);
}

function fromWire(param) {
  return typeof param?.base64 === "string" ? new Uint8Array(Buffer.from(param.base64, "base64")).buffer : param;
}

// D1 returns a blob as either a buffer or a list of byte values.
function toWire(cell) {
  return cell !== null && typeof cell === "object" ? { base64: Buffer.from(cell).toString("base64") } : cell;
}

function refuse(status, error) {
  return Response.json({ error }, { status });
}
