import { pause } from "./time.js";
import { token } from "./token.js";

const READ_TIMEOUT_MS = 75_000;
const BUSY_TRIES = 5;

/** `status` is 0 when the daemon gave no reply, and `outcome` is given if the reply was its own. */
export class ApiError extends Error {
  constructor(message, status, outcome) {
    super(message);
    this.status = status;
    /** Whether it is certain that nothing was done. */
    this.isRefusal = Boolean(outcome) && outcome !== "unknown";
    /** Whether asking again may help. */
    this.mayPass = status === 0 || status === 429 || status >= 500;
  }
}

async function exchange(path, body, signal, timeoutMs = READ_TIMEOUT_MS) {
  const deadline = AbortSignal.timeout(timeoutMs);
  try {
    const reply = await fetch(`v1/${path}`, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: token() ? { Authorization: `Bearer ${token()}` } : {},
      cache: "no-store",
      signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
    });
    return { status: reply.status, text: await reply.text() };
  } catch {
    throw new ApiError("the daemon does not answer", 0);
  }
}

function errorIn({ status, text }) {
  try {
    const { error, outcome } = JSON.parse(text);
    if (typeof error === "string") return new ApiError(error, status, outcome);
  } catch {
    // It is some proxy's page.
  }
  return new ApiError(`the reply was HTTP ${status}, and not the daemon's`, status);
}

/** The text of the reply. A 429 means that nothing was done, so it is safe to try again. */
async function call(path, body, signal, timeoutMs) {
  for (let tries = 1; ; tries++) {
    const reply = await exchange(path, body, signal, timeoutMs);
    if (reply.status === 200) return reply.text;
    if (reply.status !== 429 || tries === BUSY_TRIES) throw errorIn(reply);
    await pause(300 * tries);
  }
}

export const get = (path, signal, timeoutMs) =>
  call(path, undefined, signal, timeoutMs).then(JSON.parse);
export const send = (event) => call("events", event).then(JSON.parse);
export const ask = (type, fields, signal) =>
  call("query", { type, ...fields }, signal).then(JSON.parse);

/** A workload to send back. Its numbers keep their text, which a 64-bit id needs to survive. */
export async function exactWorkload(workload, signal) {
  const text = await call("query", { type: "query.workloads", workload }, signal);
  const answer = JSON.parse(text, keepingNumbers);
  const [found] = answer.workloads;
  if (!found) throw new ApiError(`there is no workload ${workload}`, 404);
  return { ...found, isWaiting: answer.waiting.length > 0 };
}

function keepingNumbers(_key, value, context) {
  if (typeof value !== "number") return value;
  if (JSON.rawJSON) return String(value) === context.source ? value : JSON.rawJSON(context.source);
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  throw new ApiError("this browser would round a large number in it; use a newer one", 400);
}

export function newId() {
  const words = crypto.getRandomValues(new Uint32Array(3));
  return `console-${Array.from(words, (word) => word.toString(36)).join("")}`;
}
