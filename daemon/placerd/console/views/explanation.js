// Why a decision or a preview came out as it did.

import { counted, number, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Some } from "../lib/lists.js";
import { Badge, Bar, NodeLink, Notice, Resource } from "../lib/parts.js";

const MOST_SHOWN = 10;

export function Explanation({ decision, mostNodes = MOST_SHOWN }) {
  const { considered = [], hints = [], warnings = [] } = decision;
  const best = considered.filter((node) => node.eligible);
  const misses = considered.filter((node) => !node.eligible);
  const all = nodesIn(decision);
  return html`
    <p>${decision.why ?? decision.error}</p>
    <${Warnings} warnings=${warnings} />
    ${decision.rejected && html`<${Funnel} decision=${decision} chosen=${best[0]?.node} />`}
    ${
      hints.length > 0 &&
      html`<h3>What would work</h3>
        <ul class="hints">${hints.map((hint) => html`<li>${hint.message}</li>`)}</ul>`
    }
    <${Nodes} title=${misses.length > 1 ? "Nearest misses" : "Nearest miss"} nodes=${misses} count=${mostNodes} />
    <${Nodes} title=${best.length > 1 ? "Best nodes" : "Best node"} nodes=${best} count=${mostNodes} />
    ${
      considered.length < all &&
      html`<p class="dim">
        The request's explain asked for the details of ${number(considered.length)} of the ${counted(all, "node")}.
      </p>`
    }`;
}

export const Warnings = ({ warnings }) => html`
  <${Some} items=${warnings} count=${MOST_SHOWN} each=${(text) => html`<${Notice} tone="warn">${text}<//>`} />`;

const nodesIn = ({ rejected = {}, eligible = 0 }) =>
  Object.values(rejected).reduce((sum, count) => sum + count, eligible);

/** `rejected` is in the order of the checks, and counts a node under the first that it fails. */
function Funnel({ decision: { rejected, eligible }, chosen }) {
  const all = nodesIn({ rejected, eligible });
  let left = all;
  const step = (name, kept, refused = 0, kind = "need") => html`
    <li>
      <span>${name}</span>
      <${Bar} pieces=${[[kind, kept / all], ["refused", refused / all]]} />
      <em>${refused > 0 && `−${number(refused)}`}</em>
      <b>${number(kept)}</b>
    </li>`;
  const checks = Object.entries(rejected).map(([check, refused]) => {
    left -= refused;
    return step(words(check), left, refused);
  });
  return html`
    <ol class="funnel" aria-label="Nodes left after each check">
      ${step("all nodes", all)}
      ${checks}
      ${step("eligible", eligible)}
      ${chosen && step(html`chose <${NodeLink} name=${chosen} />`, 1, 0, "chosen")}
    </ol>`;
}

const Nodes = ({ title, nodes, count }) =>
  nodes.length > 0 &&
  html`<h3>${title}</h3>
    <${Some} items=${nodes} count=${count} each=${(node) => html`<${Considered} ...${node} />`} />`;

function Considered({ node, reason, unverified, headroom_permille: headroom, dimensions }) {
  return html`
    <div class="considered">
      <p>
        <${NodeLink} name=${node} /> ${unverified && html`<${Badge}>unverified<//>`}
        <span class="dim"> ${reason ?? (headroom !== null && `${headroom / 10}% headroom`)}</span>
      </p>
      ${dimensions.map((each) => html`<${Resource} ...${each} used=${each.requested} />`)}
    </div>`;
}
