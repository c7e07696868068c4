// Changes that were sent. What became of each is told even if its form has closed.

import { newId, send } from "./api.js";
import { html, useEffect, useLayoutEffect, useState } from "./html.js";
import { Notice } from "./parts.js";

const watchers = new Set();
let sendings = [];

function replaceAll(next) {
  sendings = next;
  for (const tell of watchers) tell(next);
}

export function useSendings() {
  const [known, setKnown] = useState(sendings);
  useLayoutEffect(() => {
    watchers.add(setKnown);
    return () => watchers.delete(setKnown);
  }, []);
  return known;
}

export const isOpen = ({ phase }) => phase === "sent" || phase === "unknown";
export const dismiss = ({ id }) => replaceAll(sendings.filter((each) => each.id !== id));
const dismissEnded = () => replaceAll(sendings.filter(isOpen));

/** `title` names the change, and `success(answer)` gives the `tone` and `text` for its end. */
export function submit(event, title, success) {
  const sending = { id: newId(), event, title, success, phase: "sent" };
  replaceAll([...sendings.filter(isOpen), sending]);
  deliver(sending);
  return sending.id;
}

/** The id stays the same, so the daemon applies it once however often it is sent. */
async function deliver({ id, event, phase: before }) {
  const set = (news) =>
    replaceAll(sendings.map((each) => (each.id === id ? { ...each, ...news } : each)));
  set({ phase: "sent" });
  try {
    const answer = await send({ ...event, id });
    set({ phase: answer.outcome === "rejected" ? "refused" : "done", answer });
  } catch (error) {
    set({ phase: error.isRefusal && before !== "unknown" ? "failed" : "unknown", error });
  }
}

function wordsFor(sending) {
  const { phase, title, answer, error } = sending;
  if (phase === "done") return sending.success(answer);
  if (phase === "sent") {
    return { text: `${title} has been sent, and cannot be taken back. Waiting for the answer…` };
  }
  if (phase === "unknown") {
    const text = html`
      <b>${title} may or may not have been applied:</b> ${error.message}. Sending it again finds
      ${" "}out, and cannot apply it twice.${" "}
      <button type="button" onClick=${() => deliver(sending)}>Send it again</button>`;
    return { tone: "warn", text };
  }
  const why = phase === "refused" ? "it would no longer do what was previewed" : error.message;
  return { tone: "bad", text: `${title} was not applied: ${why}.` };
}

export function Receipt({ sending, children }) {
  const { tone, text } = wordsFor(sending);
  return html`<${Notice} tone=${tone}><span>${text}</span>${children}<//>`;
}

/** Those that have ended stay until another `view` is opened. */
export function Receipts({ view }) {
  useEffect(dismissEnded, [view]);
  const receipt = (sending) => html`
    <${Receipt} key=${sending.id} sending=${sending}>
      <button type="button" class="quiet" aria-label="Dismiss" onClick=${() => dismiss(sending)}>×</button>
    <//>`;
  return html`<section class="receipts" aria-label="Changes sent">${useSendings().map(receipt)}</section>`;
}
