import { ask } from "../lib/api.js";
import { amounts, clock, counted, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import {
  Badge,
  Empty,
  Labels,
  Loaded,
  MatchNotice,
  Search,
  Table,
  WorkloadLink,
} from "../lib/parts.js";
import { matchIn } from "../lib/route.js";
import { Workload } from "./workload.js";

const LISTED = 100;

export const Workloads = (props) =>
  props.params.name
    ? html`<${Workload} key=${props.params.name} ...${props} />`
    : html`<${List} ...${props} />`;

function List({ params }) {
  const name_contains = params.q?.trim() || null;
  const question = { brief: true, limit: LISTED, name_contains, match: matchIn(params) };
  const load = (signal) => ask("query.workloads", question, signal);
  const found = useLoad(question, load, { everyMs: 5000, delayMs: 200 });
  const nothing =
    params.q || params.match
      ? html`<${Empty} title="No workload matches">Letter case matters in names and labels.<//>`
      : html`<${Empty} title="No workloads yet">They appear once a request has been placed.<//>`;
  const show = (answer) =>
    answer.total + answer.total_waiting
      ? html`<${Waiting} ...${answer} /><${Placed} ...${answer} />`
      : nothing;
  return html`
    <div class="toolbar"><h1>Workloads</h1><${Search} label="Search by name" value=${params.q} /></div>
    <${MatchNotice} what="workloads" params=${params} />
    <${Loaded} from=${found}>${show}<//>`;
}

const tally = (total, noun) =>
  `${total > LISTED ? `The first ${LISTED} of ` : ""}${counted(total, noun)}`;

function Placed({ workloads, total }) {
  const row = (each) => [
    html`<${WorkloadLink} name=${each.workload} />`,
    html`${number(each.replicas)} ${each.missing > 0 && html`<${Badge} tone="warn">${each.missing} missing<//>`}`,
    amounts(each.needs),
    html`<${Labels} labels=${each.labels} />`,
  ];
  return html`
    <section class="card">
      <h2 role="status">${tally(total, "workload")}</h2>
      <${Table} heads=${["Name", "Replicas", "Each needs", "Labels"]} items=${workloads} row=${row} page=${LISTED} />
    </section>`;
}

function Waiting({ waiting, total_waiting: total }) {
  const row = (each) => [each.workload, amounts(each.needs), each.priority, clock(each.until)];
  return (
    total > 0 &&
    html`<section class="card">
      <h2>${tally(total, "waiting request")}</h2>
      <${Table} heads=${["Name", "Each needs", "Priority", "Waits until"]} items=${waiting} row=${row} page=${5} />
    </section>`
  );
}
