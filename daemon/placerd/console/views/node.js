import { ask } from "../lib/api.js";
import { ago, amounts, number, signature } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Pager, Table, usePage } from "../lib/lists.js";
import { useLoad } from "../lib/load.js";
import { Loaded } from "../lib/loaded.js";
import { Empty, Facts, Labels, Panel, Resource, WorkloadLink } from "../lib/parts.js";
import { address } from "../lib/route.js";
import { onDaemonClock } from "../lib/time.js";
import { NodeCards } from "./cards.js";
import { Maintenance } from "./maintenance.js";
import { stateBadge, statesOf } from "./node-state.js";

const EVERY_MS = 3000;

export function NodePanel({ name, session }) {
  async function load(signal) {
    const { nodes } = await ask("query.nodes", { nodes: [name], limit: 1 }, signal);
    return { node: nodes[0], now: onDaemonClock() };
  }
  const found = useLoad(name, load, { everyMs: EVERY_MS });
  const show = (data) =>
    data.node
      ? html`<${Detail} ...${data} session=${session} onChange=${found.reload} />`
      : html`<${Empty} title="There is no such node">It may have been removed.<//>`;
  return html`<${Panel} title=${name} param="node"><${Loaded} from=${found} isQuiet>${show}<//><//>`;
}

function Residents({ node }) {
  const found = usePage("query.workloads", { node, brief: true }, { size: 50, everyMs: EVERY_MS });
  const row = ({ workload, needs, replica }) => [
    html`<${WorkloadLink} name=${workload} /><span class="dim">/${replica}</span>`,
    amounts(needs),
  ];
  function show({ workloads, total, paging }) {
    const replicas = workloads.flatMap((each) =>
      each.on_node.map((replica) => ({ ...each, replica })),
    );
    return html`
      ${total > 0 && html`<${Table} heads=${["Replica", "Needs"]} items=${replicas} row=${row} page=${12} />`}
      <${Pager} ...${paging} total=${total} noun="workload" />`;
  }
  return html`<${Loaded} from=${found} isQuiet>${show}<//>`;
}

function Detail({ node, now, session, onChange }) {
  const states = [...(node.online ? ["online"] : []), ...statesOf(node)];
  const resources = new Set(["cpu", "memory", "disk", ...Object.keys(node.allocatable)]);
  const unless = (map, shown) => Object.keys(map).length > 0 && shown;
  const facts = [
    ["Zone", node.zone],
    ["Last seen", ago(node.last_seen, now)],
    ["Drained by", node.drain && signature(node.drain)],
    ["Stopped here", node.stopped > 0 && number(node.stopped)],
    ["Ignored fields", node.ignored_fields?.join(", ")],
    ["Pools", node.pools.join(", ")],
    ["Labels", unless(node.labels, html`<${Labels} labels=${node.labels} />`)],
    ["Metrics", unless(node.metrics, html`<${Labels} labels=${node.metrics} />`)],
    ["Facts", unless(node.facts, html`<code>${JSON.stringify(node.facts, null, 1)}</code>`)],
  ];
  return html`
    <div class="chips">${states.map(stateBadge)}</div>
    <${Maintenance} node=${node} session=${session} onChange=${onChange} />
    ${node.unverified && html`<p class="dim">Its cpu or memory is not reported, so room cannot be checked.</p>`}
    ${[...resources].map(
      (name) =>
        html`<${Resource} name=${name} allocatable=${node.allocatable[name]} used=${node.used[name] ?? 0} />`,
    )}
    <${Facts} items=${facts} />
    ${node.gpus && html`<${NodeCards} cards=${node.gpus} />`}
    <h3>Replicas <span class="count">${number(node.load)}</span></h3>
    <${Residents} node=${node.node} />
    <a class="button" href=${address("what-if", { lose: "node", which: node.node })}>What if it is lost?</a>`;
}
