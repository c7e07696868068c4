import { ask } from "../lib/api.js";
import { ago, amounts, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import {
  Empty,
  Facts,
  Labels,
  Loaded,
  Panel,
  Resource,
  Table,
  WorkloadLink,
} from "../lib/parts.js";
import { address } from "../lib/route.js";
import { stateBadge, statesOf } from "./node-state.js";

async function load(name, signal) {
  const [{ nodes }, held] = await Promise.all([
    ask("query.nodes", { nodes: [name], limit: 1 }, signal),
    ask("query.workloads", { node: name, brief: true, limit: 500 }, signal),
  ]);
  return { node: nodes[0], held };
}

export function NodePanel({ name }) {
  const found = useLoad(name, (signal) => load(name, signal), { everyMs: 3000 });
  const show = (data) =>
    data.node
      ? html`<${Detail} ...${data} />`
      : html`<${Empty} title="There is no such node">It may have been removed.<//>`;
  return html`<${Panel} title=${name} param="node"><${Loaded} from=${found}>${show}<//><//>`;
}

function Detail({ node, held }) {
  const states = [...(node.online ? ["online"] : []), ...statesOf(node)];
  const resources = new Set(["cpu", "memory", "disk", ...Object.keys(node.allocatable)]);
  const unless = (map, shown) => Object.keys(map).length > 0 && shown;
  const facts = [
    ["Zone", node.zone],
    ["Last seen", ago(node.last_seen)],
    ["Pools", node.pools.join(", ")],
    ["Labels", unless(node.labels, html`<${Labels} labels=${node.labels} />`)],
    ["Metrics", unless(node.metrics, html`<${Labels} labels=${node.metrics} />`)],
    ["Facts", unless(node.facts, html`<code>${JSON.stringify(node.facts, null, 1)}</code>`)],
  ];
  const row = (each) => [html`<${WorkloadLink} name=${each.workload} />`, amounts(each.needs)];
  return html`
    <div class="chips">${states.map(stateBadge)}</div>
    ${node.unverified && html`<p class="dim">Its cpu or memory is not reported, so room cannot be checked.</p>`}
    ${[...resources].map(
      (name) =>
        html`<${Resource} name=${name} allocatable=${node.allocatable[name]} used=${node.used[name] ?? 0} />`,
    )}
    <${Facts} items=${facts} />
    <h3>Workloads <span class="count">${number(held.total)}</span></h3>
    ${held.total > 0 && html`<${Table} heads=${["Name", "Each needs"]} items=${held.workloads} row=${row} page=${12} />`}
    <a class="button" href=${address("what-if", { lose: "node", which: node.node })}>What if it is lost?</a>`;
}
