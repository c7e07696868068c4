// GPU cards: a node's, a replica's, and the totals of each domain.

import { ask } from "../lib/api.js";
import { amount, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Some, Table } from "../lib/lists.js";
import { useLoad } from "../lib/load.js";
import { Loaded } from "../lib/loaded.js";
import { Badge, Bar, WorkloadLink } from "../lib/parts.js";
import { LEVELS } from "./node-state.js";

/** A little memory of a large card rounds down to no share. */
const ofShare = (share) => (share === 1 ? "" : ` (${share ? number(share) : "<0.001"})`);

const holder = ({ workload, replica, share }) =>
  html`<span><${WorkloadLink} name=${workload} /><span class="dim">/${replica}${ofShare(share)}</span></span>`;

function Card({ name, model, memory, healthy, used, holders }) {
  const facts = [model, memory && amount("memory", memory)];
  return html`
    <div role="group" aria-label="Card ${name}">
      <code>${name}</code> ${!healthy && html`<${Badge}>unhealthy<//>`}
      <div class="resource">
        <span>${facts.filter(Boolean).join(" · ")}</span>
        <span class="dim">${number(used)} used</span>
        <${Bar} pieces=${[[healthy && used <= 1 ? "used" : "short", used]]} />
      </div>
      ${holders.length > 0 && html`<p class="chips"><${Some} items=${holders} count=${8} each=${holder} /></p>`}
    </div>`;
}

export const NodeCards = ({ cards }) => html`
  <h3>Cards <span class="count">${number(cards.length)}</span></h3>
  ${cards.map((card) => html`<${Card} key=${card.name} ...${card} />`)}`;

export const HeldCards = ({ cards = [] }) => html`
  <span class="chips">
    ${cards.map(({ name, share }) => html`<span class="chip">${name}${ofShare(share)}</span>`)}
  </span>`;

const HEADS = ["Domain", "Name", "GPUs", "Free", "Stranded"];

export function GpusByDomain({ everyMs }) {
  const found = useLoad("domains", (signal) => ask("query.domains", {}, signal), { everyMs });
  const row = (each) => [
    each.level,
    each.name,
    ...[each.gpu, each.gpu_free, each.gpu_stranded].map(number),
  ];
  function show(answer) {
    const domains = LEVELS.flatMap((level) =>
      answer[`${level}s`].filter((each) => each.gpu > 0).map((each) => ({ ...each, level })),
    );
    return domains.length
      ? html`<${Table} heads=${HEADS} items=${domains} row=${row} page=${12} />`
      : html`<p>No node with GPUs has a provider, a region or a zone.</p>`;
  }
  return html`
    <section class="card stacked" aria-label="GPUs by domain">
      <h2>GPUs by domain</h2>
      <${Loaded} from=${found} isQuiet>${show}<//>
      <p class="dim">Of the whole cell. Stranded is the free GPU that one more typical replica could not use.</p>
    </section>`;
}
