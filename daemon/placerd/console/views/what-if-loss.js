import { ask } from "../lib/api.js";
import { counted } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import {
  Empty,
  Failure,
  Loaded,
  NodeLink,
  Notice,
  Stats,
  submitting,
  Table,
  WorkloadLink,
} from "../lib/parts.js";
import { go } from "../lib/route.js";
import { Gains } from "./gains.js";
import { OnUnverified, rehearse } from "./unverified.js";

const KINDS = ["zone", "region", "provider", "node"];

/** A zone's name alone may also stand in other regions, so its nodes are listed. */
function selectionOf(kind, name, domains) {
  if (kind === "node") return { nodes: [name] };
  if (kind !== "zone") return { selector: { [kind]: name } };
  return { nodes: domains.zones.find((zone) => zone.name === name)?.node_ids ?? [] };
}

export function Loss({ params }) {
  const kind = KINDS.includes(params.lose) ? params.lose : "zone";
  const { which } = params;
  const known = useLoad("domains", (signal) => ask("query.domains", {}, signal));
  const selection = which && known.data ? selectionOf(kind, which, known.data) : null;
  const result = useLoad(selection, (signal) => rehearse("query.fail", selection, signal));
  function submit({ which: chosen }) {
    if (chosen === which) result.reload();
    else go({ lose: kind, which: chosen });
  }
  const options = (known.data?.[`${kind}s`] ?? []).map(
    ({ name, nodes }) =>
      html`<option value=${name} selected=${name === which}>${name} (${counted(nodes, "node")})</option>`,
  );
  const form = () => html`
    <form class="card fields" key="${kind}/${which}" onSubmit=${submitting(submit)}>
      <label>Lose a
        <select name="lose" onChange=${(event) => go({ lose: event.target.value, which: null })}>
          ${KINDS.map((each) => html`<option selected=${each === kind}>${each}</option>`)}
        </select>
      </label>
      <label class="grow">Which
        ${
          kind === "node"
            ? html`<input name="which" required placeholder="A node's name" defaultValue=${which} />`
            : html`<select name="which" required>
                ${options.length ? options : html`<option value="">No node has a ${kind} label</option>`}
              </select>`
        }
      </label>
      <button type="submit" class="primary">Rehearse</button>
    </form>`;
  if (!known.data) return html`<${Loaded} from=${known} />`;
  return html`
    ${form()}
    ${
      selection
        ? html`<${Loaded} from=${result.isStale ? {} : result}>
            ${(answer) => html`<${Outcome} answer=${answer} kind=${kind} />`}
          <//>`
        : html`<${Empty} title="Choose what to lose">
            The real scheduler rehearses it on a copy of the fleet. Nothing is changed.
          <//>`
    }`;
}

function Outcome({ answer, kind }) {
  if (!answer.lost_nodes)
    return html`<${Failure} error=${{ message: `there is no such ${kind}` }} />`;
  const stranded = answer.placed.filter((each) => each.unplaced);
  const moved = answer.placed.filter((each) => each.node);
  const stats = [
    ["Nodes lost", answer.lost_nodes],
    ["Replicas displaced", answer.placed.length],
    ["Would move", moved.length, "good"],
    ["Stranded", stranded.length, "bad"],
  ];
  const origin = (each) => [
    html`<${WorkloadLink} name=${each.workload} /><span class="dim">/${each.replica}</span>`,
    html`<${NodeLink} name=${each.from} />`,
  ];
  const table = (title, items, heads, rest) =>
    items.length > 0 &&
    html`<section class="card" aria-label=${title}>
      <h2>${title}</h2>
      <${Table} heads=${["Replica", "From", ...heads]} items=${items} page=${20}
        row=${(each) => [...origin(each), ...rest(each)]} />
    </section>`;
  return html`
    <${Stats} items=${stats} />
    <${OnUnverified} count=${moved.filter((each) => answer.unverified.has(each.node)).length} noun="replica" />
    ${
      answer.mass_outage &&
      html`<${Notice} tone="warn">So many nodes would be offline that placerd would hold replacements back.<//>`
    }
    ${table("Stranded", stranded, ["Why"], (each) => [each.unplaced])}
    <div class="columns">
      ${table("Would move", moved, ["To", "Zone"], (each) => [html`<${NodeLink} name=${each.node} />`, each.zone])}
      <${Gains} zones=${answer.zones} />
    </div>
    <p class="dim">
      Every movable replica is tried. In a real loss, only those with on_node_loss set to replace move by themselves.
    </p>`;
}
