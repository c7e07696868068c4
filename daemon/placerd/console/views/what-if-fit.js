import { ask } from "../lib/api.js";
import { counted, grouped, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Empty, Notice, Stats, submitting } from "../lib/parts.js";
import { needsIn, RESOURCES, simulate } from "./fit-request.js";
import { Gains } from "./gains.js";
import { Answer, OnUnverified, useQuestion } from "./question.js";

const TEXTS = ["like", "replicas", ...RESOURCES, "selector"];
const NEEDS = {
  cpu: ["CPU each", "such as 500m"],
  memory: ["Memory each", "such as 4Gi"],
  disk: ["Disk each", "such as 100Gi"],
  gpu: ["GPUs each", "such as 1 or 0.25"],
};

function titleOf(asked) {
  const { like, replicas, selector } = asked;
  const needs = needsIn(asked).map(([name, text]) => `${text} ${name}`);
  const parts = [
    `How many more ${like ? `copies of ${like}` : "workloads"} fit`,
    replicas && `with replicas: ${replicas}`,
    needs.length > 0 && `if each replica needs ${needs.join(" and ")}`,
    selector && `on nodes with ${selector}`,
  ];
  return `${parts.filter(Boolean).join(", ")}?`;
}

function Names({ typed }) {
  const question = { brief: true, limit: 20, name_contains: typed.trim() || null };
  const load = (signal) => ask("query.workloads", question, signal);
  const found = useLoad(question, load, { delayMs: 200, keepsOld: true }).data?.workloads;
  return html`<datalist id="workloads">${found?.map(({ workload }) => html`<option value=${workload} />`)}</datalist>`;
}

export function Fit({ params }) {
  const texts = Object.fromEntries(TEXTS.map((name) => [name, params[name] ?? ""]));
  const asked = { ...texts, count: params.count ?? "100" };
  const question = useQuestion(asked, Boolean(params.count), (signal) => simulate(asked, signal));
  const { bound, draft } = question;
  const need = (name) =>
    html`<label class="small">${NEEDS[name][0]}<input placeholder=${NEEDS[name][1]} ...${bound(name)} /></label>`;
  return html`
    <form class="card fields" onSubmit=${submitting(question.submit)}>
      <label class="grow">Copies of the workload
        <input list="workloads" maxlength="253" placeholder="None" ...${bound("like")} />
      </label>
      <${Names} typed=${draft.like} />
      <label class="small">Replicas<input placeholder="a count, or all" ...${bound("replicas")} /></label>
      ${RESOURCES.map(need)}
      <label class="grow">Selector<input placeholder="disk=ssd, zone=a" ...${bound("selector")} /></label>
      <label class="small">Try up to<input type="number" min="1" max="10000" required ...${bound("count")} /></label>
      <button type="submit" class="primary">Count</button>
    </form>
    ${
      params.count
        ? html`<${Answer} title=${titleOf(asked)} question=${question}>
            ${(answer) => html`<${Outcome} ...${answer} />`}
          <//>`
        : html`<${Empty} title="How many more would fit?">
            Name a workload, give needs, or both. The real scheduler places copies on a copy of the fleet.
          <//>`
    }`;
}

function Outcome({ placed, isFree }) {
  const copies = placed.filter((each) => each.placements);
  const unverified = copies.filter((each) => each.unverified).length;
  const short = copies.filter((each) => each.missing && !each.unverified).length;
  const whole = copies.filter((each) => !each.unverified && !each.missing);
  const replicas = whole.flatMap((each) => each.placements);
  const fit = whole.length;
  const stats = [
    ["More would fit", fit < placed.length ? fit : `${number(fit)} or more`, !isFree && "good"],
    ["Replicas in those", replicas.length],
    ["Tried", placed.length],
  ];
  const gains = grouped(replicas, (each) => each.zone ?? "no zone");
  const zones = Object.fromEntries(gains.map(([zone, held]) => [zone, held.length]));
  const why = placed.find((each) => each.unplaced)?.unplaced;
  return html`
    <${Stats} items=${stats} />
    ${isFree && html`<${Notice} tone="warn">This workload needs no resources, so room sets no limit.<//>`}
    ${unverified > 0 && html`<${OnUnverified} what=${counted(unverified, "further workload")} />`}
    ${
      short > 0 &&
      html`<${Notice} tone="warn">${counted(short, "further workload")} would be placed with replicas missing.<//>`
    }
    ${why && html`<${Notice} tone="warn"><b>The next would be rejected:</b> ${why}<//>`}
    <${Gains} zones=${zones} />
    <p class="dim">A copy has the workload's spec and labels, but not its pin, its target or rules that name it.</p>`;
}
