import { ask } from "../lib/api.js";
import { counted, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Table } from "../lib/lists.js";
import { useLoad } from "../lib/load.js";
import { Empty, Failure, NodeLink, Notice, Stats, submitting, WorkloadLink } from "../lib/parts.js";
import { Gains } from "./gains.js";
import { Answer, OnUnverified, useQuestion } from "./question.js";

/** The daemon picks the nodes, so that those which have just joined are lost too. */
const SELECTIONS = {
  zone: (zone) => ({ zone }),
  region: (region) => ({ selector: { region } }),
  provider: (provider) => ({ selector: { provider } }),
  node: (node) => ({ nodes: [node] }),
};

export function Loss({ params }) {
  const asked = { lose: params.lose ?? "zone", which: params.which ?? "" };
  const { lose, which } = asked;
  const rehearse = (signal) => ask("query.fail", SELECTIONS[lose](which), signal);
  const question = useQuestion(asked, Boolean(which), rehearse);
  const { draft, bound, set } = question;
  return html`
    <form class="card fields" onSubmit=${submitting(question.submit)}>
      <label>Lose a
        <select value=${draft.lose} onInput=${(event) => set({ lose: event.target.value, which: "" })}>
          ${Object.keys(SELECTIONS).map((each) => html`<option>${each}</option>`)}
        </select>
      </label>
      <label class="grow">Which
        ${
          draft.lose === "node"
            ? html`<input required placeholder="A node's name" ...${bound("which")} />`
            : html`<${Domains} kind=${draft.lose} ...${bound("which")} />`
        }
      </label>
      <button type="submit" class="primary">Rehearse</button>
    </form>
    ${
      which
        ? html`<${Answer} title="What if the ${lose} ${which} is lost?" question=${question}>
            ${(answer) => html`<${Outcome} answer=${answer} kind=${lose} />`}
          <//>`
        : html`<${Empty} title="Choose what to lose">
            The real scheduler rehearses it on a copy of the fleet. Nothing is changed.
          <//>`
    }`;
}

function Domains({ kind, ...select }) {
  const load = (signal) => ask("query.domains", {}, signal);
  const everyMs = (answer) => Math.max(5000, 10 * answer.total_nodes);
  const { data, error, isCutOff } = useLoad("domains", load, { everyMs });
  const names = data?.[`${kind}s`].map((each) => each.name) ?? [];
  let prompt = names.length ? `Choose a ${kind}` : `No node has a ${kind} label`;
  if (!data) prompt = error || isCutOff ? `The ${kind}s cannot be loaded now` : "Loading…";
  return html`
    <select required ...${select}>
      <option value="">${prompt}</option>
      ${[...new Set([...names, select.value])].map(
        (name) => name && html`<option key=${name} value=${name}>${name}</option>`,
      )}
    </select>`;
}

const Card = ({ title, note, ...table }) =>
  table.items.length > 0 &&
  html`<section class="card" aria-label=${title}>
    <h2>${title}</h2>
    ${note && html`<p class="dim">${note}</p>`}
    <${Table} page=${20} ...${table} />
  </section>`;

const origin = (each) => [
  html`<${WorkloadLink} name=${each.workload} /><span class="dim">/${each.replica}</span>`,
  html`<${NodeLink} name=${each.from} />`,
];
const MOVES = {
  heads: ["Replica", "From", "To", "Zone"],
  row: (each) => [...origin(each), html`<${NodeLink} name=${each.node} />`, each.zone],
};

function Outcome({ answer, kind }) {
  const { placed, mass_outage: isMass } = answer;
  if (!answer.lost_nodes) {
    return html`<${Failure} error=${{ message: `there is no such ${kind}` }} />`;
  }
  const stranded = placed.filter((each) => each.unplaced);
  const moved = placed.filter((each) => each.node && !(each.needs_drain || isMass));
  const kept = placed.filter((each) => each.node && (each.needs_drain || isMass));
  const unverified = placed.filter((each) => each.unverified).length;
  const bound = Object.entries(answer.lost_with_nodes);
  const stats = [
    ["Nodes lost", answer.lost_nodes],
    ["Would move", moved.length, "good"],
    ["Down until drained", kept.length, "warn"],
    ["Stranded", stranded.length, "bad"],
    ["Lost with their nodes", bound.reduce((sum, [, count]) => sum + count, 0), "warn"],
  ];
  const whyKept = isMass ? "Replacements are held back" : "Their on_node_loss is keep";
  return html`
    <${Stats} items=${stats} />
    ${unverified > 0 && html`<${OnUnverified} what=${counted(unverified, "replica")} />`}
    ${isMass && html`<${Notice} tone="warn">So many nodes would be offline that placerd would hold replacements back.<//>`}
    <${Card} title="Stranded" items=${stranded} heads=${["Replica", "From", "Why"]}
      row=${(each) => [...origin(each), each.unplaced]} />
    <${Card} title="Down until drained" items=${kept} ...${MOVES}
      note="${whyKept}, so they stay on the lost nodes. A drain would move them as shown." />
    <${Card} title="Would move" items=${moved} ...${MOVES} />
    <${Card} title="Lost with their nodes" items=${bound} heads=${["Workload", "Replicas"]}
      note="These workloads run on every node, so their replicas never move."
      row=${([name, count]) => [html`<${WorkloadLink} name=${name} />`, number(count)]} />
    <${Gains} zones=${answer.zones} />
    <p class="dim">The new nodes and the gains are those once every replica that can move has done so.</p>`;
}
