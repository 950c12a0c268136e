// Calls to the server. Ids and labels go back exactly as they came.

const PATIENCE = 15_000; // ms

function exact(key, value, { source }) {
  const rounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return rounded && (key === "id" || key === "label") ? JSON.rawJSON(source) : value;
}

/** A reply's JSON, or an error with its `status`, which is undefined if there was no reply. */
async function call(path, options = {}) {
  const reply = await fetch(path, { ...options, signal: AbortSignal.timeout(PATIENCE) });
  const text = await reply.text();
  const isJson = reply.headers.get("Content-Type")?.includes("json");
  // A reviver is slow, and only a number of 16 digits or with an exponent needs it.
  const risky = /"(id|label)":-?(\d{16}|[\d.]+e)/.test(text);
  const body = isJson ? JSON.parse(text, risky ? exact : undefined) : null;
  if (reply.ok) return body;
  const why = body?.[0]?.error ?? body?.error ?? body?.detail ?? `status ${reply.status}`;
  throw Object.assign(new Error(why), { status: reply.status });
}

export const getStreams = () => call("v1/streams");
export const getRejects = () => call("v1/rejects");
export const takesPoints = async () => "/v1/points" in (await call("openapi.json")).paths;
export const getStatus = (name) => call(`v1/stream?${new URLSearchParams({ name })}`);

/** Answer a question. A label of null withdraws the answer. */
export async function teach(stream, { id, features }, label) {
  const body = JSON.stringify([{ id, stream, label, features, asked: true }]);
  const headers = { "Content-Type": "application/json" };
  const [reply] = await call("v1/labels", { method: "POST", headers, body });
  if (reply.error) throw Object.assign(new Error(reply.error), { status: 422 });
}
