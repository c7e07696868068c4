import { ask } from "../lib/api.js";
import { counted, number } from "../lib/format.js";
import { html, useMemo } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Loaded } from "../lib/loaded.js";
import { matchIn } from "../lib/params.js";
import { Empty, MatchNotice, Search, Stats, Switch } from "../lib/parts.js";
import { GpusByDomain } from "./cards.js";
import { FleetMap, Legend } from "./fleet-map.js";
import { NodePanel } from "./node.js";
import { searchable, searchFor } from "./node-search.js";
import { isUnlabeled, shareInUse } from "./node-state.js";

const MEASURES = [
  [null, "Fullest"],
  ["cpu", "CPU"],
  ["memory", "Memory"],
  ["disk", "Disk"],
  ["gpu", "GPU"],
];

// A large fleet is a large answer, so it is asked for less often.
const everyMs = (answer) => Math.max(2000, 3 * answer.nodes.length);

export function Fleet({ params, session }) {
  const match = matchIn(params);
  const question = { brief: true, affinity: match && [{ required: true, match }] };
  const fleet = useLoad(question, (signal) => ask("query.nodes", question, signal), { everyMs });
  return html`
    <div class="toolbar">
      <h1>Fleet</h1>
      <${Search} label="Search by name, label or state" value=${params.q} />
      <${Switch} label="Colour by" param="by" value=${params.by} options=${MEASURES} />
    </div>
    <${MatchNotice} what="nodes" params=${params} />
    <div class="split">
      <div class="stack">
        <${Loaded} from=${fleet}>${({ nodes }) => html`<${Nodes} all=${nodes} params=${params} />`}<//>
      </div>
      ${params.node && html`<${NodePanel} key=${params.node} name=${params.node} session=${session} />`}
    </div>`;
}

function Nodes({ all, params }) {
  const entries = useMemo(() => all.map(searchable), [all]);
  const nodes = useMemo(() => {
    const isFound = searchFor(params.q);
    return all.filter((_, index) => isFound(entries[index]));
  }, [all, params.q]);
  if (!all.length && !params.match) {
    return html`<${Empty} title="No nodes yet">
      A node appears with its first heartbeat. To add a machine, run <code>placerd agent</code> on it.
    <//>`;
  }
  if (!nodes.length) {
    return html`<${Empty} title="No node matches">Try a part of a name, offline, zone=a or rack=r1*.<//>`;
  }
  return html`
    <${Stats} items=${totals(nodes)} />
    <div class="caption">
      <span role="status">
        ${nodes.length < all.length && `${number(nodes.length)} of `}${counted(all.length, "node")}
      </span>
      <${Legend} />
    </div>
    <${FleetMap} nodes=${nodes} params=${params} />
    ${all.some((node) => node.capacity.gpu) && html`<${GpusByDomain} everyMs=${everyMs({ nodes: all })} />`}`;
}

function totals(nodes) {
  const sum = (among, of) => among.reduce((total, node) => total + Number(of(node)), 0);
  const flapping = sum(nodes, (node) => node.flapping);
  const gpu = shareInUse(nodes, "gpu");
  return [
    ["Online", sum(nodes, (node) => node.online)],
    ["Offline", sum(nodes, (node) => !node.online), "bad"],
    ["Cordoned", sum(nodes, (node) => node.cordoned), "warn"],
    ...(flapping ? [["Flapping", flapping, "bad"]] : []),
    ["Unverified", sum(nodes, (node) => node.unverified)],
    ["Unlabeled", sum(nodes, isUnlabeled)],
    ["Replicas", sum(nodes, (node) => node.load)],
    ["CPU in use", shareInUse(nodes, "cpu") ?? "unknown"],
    ["Memory in use", shareInUse(nodes, "memory") ?? "unknown"],
    ...(gpu ? [["GPU in use", gpu]] : []),
  ];
}
