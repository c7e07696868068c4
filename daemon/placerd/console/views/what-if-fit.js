import { ask, exactWorkload } from "../lib/api.js";
import { grouped, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Empty, Loaded, Notice, Stats, submitting } from "../lib/parts.js";
import { go } from "../lib/route.js";
import { Gains } from "./gains.js";
import { OnUnverified, rehearse } from "./unverified.js";

const FIELDS = ["like", "cpu", "memory", "count"];

async function simulate({ like, cpu, memory, count }, signal) {
  const model = like ? await exactWorkload(like, signal) : { spec: {} };
  const needs = { ...model.spec.needs, ...(cpu && { cpu }), ...(memory && { memory }) };
  // A pin is honoured whatever the room, so pinned copies would always fit.
  const copy = { ...model.spec, pin: null, target: null, labels: model.labels, needs };
  return rehearse("query.simulate", { ...copy, count: Number(count) }, signal);
}

export function Fit({ params }) {
  const asked = Object.fromEntries(FIELDS.map((name) => [name, params[name] ?? ""]));
  const result = useLoad(params.count ? asked : null, (signal) => simulate(asked, signal));
  const some = useLoad("names", (signal) =>
    ask("query.workloads", { brief: true, limit: 200 }, signal),
  );
  function submit(given) {
    if (FIELDS.every((name) => given[name] === asked[name])) result.reload();
    else go(given);
  }
  return html`
    <form class="card fields" key=${JSON.stringify(asked)} onSubmit=${submitting(submit)}>
      <label class="grow">Copies of the workload
        <input name="like" list="workloads" placeholder="None: only the needs given here" defaultValue=${asked.like} />
      </label>
      <datalist id="workloads">
        ${some.data?.workloads.map(({ workload }) => html`<option value=${workload} />`)}
      </datalist>
      <label>CPU each<input name="cpu" size="10" placeholder="such as 500m" defaultValue=${asked.cpu} /></label>
      <label>Memory each<input name="memory" size="10" placeholder="such as 4Gi" defaultValue=${asked.memory} /></label>
      <label>Try up to
        <input name="count" type="number" min="1" max="10000" required defaultValue=${asked.count || 100} />
      </label>
      <button type="submit" class="primary">Count</button>
    </form>
    ${
      params.count
        ? html`<${Loaded} from=${result.isStale ? {} : result}>${(answer) => html`<${Outcome} ...${answer} />`}<//>`
        : html`<${Empty} title="How many more would fit?">
            Name a workload, give needs, or both. The real scheduler places copies on a copy of the fleet.
          <//>`
    }`;
}

function Outcome({ placed, unverified }) {
  const copies = placed.filter((each) => each.placements);
  const sure = copies.filter((each) => !each.placements.some(({ node }) => unverified.has(node)));
  const fit = sure.length;
  const stats = [
    ["More would fit", fit < placed.length ? fit : `${number(fit)} or more`, "good"],
    ["Replicas in those", sure.reduce((sum, each) => sum + each.placements.length, 0)],
    ["Tried", placed.length],
  ];
  const gains = grouped(
    sure.flatMap((each) => each.placements),
    (each) => each.zone ?? "no zone",
  );
  const zones = Object.fromEntries(gains.map(([zone, replicas]) => [zone, replicas.length]));
  const why = placed.find((each) => each.unplaced)?.unplaced;
  return html`
    <${Stats} items=${stats} />
    <${OnUnverified} count=${copies.length - fit} noun="further workload" />
    ${why && html`<${Notice} tone="warn"><b>The next would be rejected:</b> ${why}<//>`}
    <${Gains} zones=${zones} />
    <p class="dim">A copy has the workload's spec and labels, but not its pin, its target or rules that name it.</p>`;
}
