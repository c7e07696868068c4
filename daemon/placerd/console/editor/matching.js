// The live count of what a draft matches.

import { ask } from "../lib/api.js";
import { counted } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { useFreshness } from "../lib/loaded.js";
import { address } from "../lib/route.js";
import { matchOf } from "./rule.js";

const NAMED = 4;

async function find(noun, match, signal) {
  const test = noun === "node" ? { affinity: [{ required: true, match }] } : { match };
  const answer = await ask(`query.${noun}s`, { ...test, brief: true, limit: NAMED }, signal);
  return { total: answer.total, names: answer[`${noun}s`].map((each) => each[noun]) };
}

export function Matching({ draft }) {
  const noun = draft.kind === "node" ? "node" : "workload";
  const match = matchOf(draft);
  const load = (signal) => find(noun, match, signal);
  const options = { everyMs: 5000, delayMs: 200, keepsOld: true };
  const found = useLoad(match.length ? match : null, load, options);
  const { isStale, isSlow } = useFreshness(found);
  const { data, error } = found;
  const explore = address(noun === "node" ? "fleet" : "workloads", {
    match: JSON.stringify(match),
  });
  let content = html`<span class="dim">Complete an expression to count the matching ${noun}s.</span>`;
  if (error) {
    content = html`<em>${error.message.replace(/^(affinity|match)[\w.]*: /, "")}</em>`;
  } else if (match.length && (!data || isStale || isSlow)) {
    content = html`<span class="dim">Waiting for the daemon's count…</span>`;
  } else if (data) {
    // A new tab keeps the form as it is; as its opener, this one hands on the token.
    content = html`
      <b>${counted(data.total, `matching ${noun}`)}</b>
      <span class="dim">${data.names.join(", ")}${data.total > NAMED && ", …"}</span>
      ${data.total > 0 && html`<a href=${explore} target="_blank" rel="opener">Explore ${noun}s</a>`}`;
  }
  const tone = data?.total === 0 ? "warn" : "";
  return html`<p class="notice matching ${tone}" role="status" aria-busy=${Boolean(found.busySince)}>${content}</p>`;
}
