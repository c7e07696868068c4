// A node of unknown size takes any number of replicas, which would flatter every what-if.

import { ask } from "../lib/api.js";
import { counted } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Notice } from "../lib/parts.js";
import { address } from "../lib/route.js";

const lacking = (name) => ({
  required: true,
  match: [{ field: `capacity.${name}`, op: "DoesNotExist" }],
});

/** The answer to a simulation, with the names of the `unverified` nodes. */
export async function rehearse(type, fields, signal) {
  const answer = await ask(type, fields, signal);
  const question = { affinity: ["cpu", "memory"].map(lacking), brief: true, limit: 2000 };
  const { nodes } = await ask("query.nodes", question, signal);
  return { ...answer, unverified: new Set(nodes.map((each) => each.node)) };
}

export const OnUnverified = ({ count, noun }) =>
  count > 0 &&
  html`<${Notice} tone="warn">
    ${counted(count, noun)} would go to <a href=${address("fleet", { q: "unverified" })}>unverified nodes</a>,
    ${" "}where room cannot be checked.
  <//>`;
