import { amounts, clock, counted, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Pager, usePage, WholeTable } from "../lib/lists.js";
import { Loaded } from "../lib/loaded.js";
import { matchIn } from "../lib/params.js";
import { Badge, Empty, Labels, MatchNotice, Search, WorkloadLink } from "../lib/parts.js";
import { RolloutBadge } from "./rollout.js";
import { inAll, waitsFor } from "./sharing.js";
import { Workload } from "./workload.js";

const POLLING = { everyMs: 5000, delayMs: 200 };

export const Workloads = (props) =>
  props.params.name
    ? html`<${Workload} key=${props.params.name} ...${props} />`
    : html`<${List} ...${props} />`;

function List({ params }) {
  const name_contains = params.q?.trim() || null;
  const question = { brief: true, name_contains, match: matchIn(params) };
  const found = usePage("query.workloads", question, { size: 100, params, ...POLLING });
  const nothing =
    params.q || params.match
      ? html`<${Empty} title="No workload matches">Letter case matters in names and labels.<//>`
      : html`<${Empty} title="No workloads yet">They appear once a request has been placed.<//>`;
  const show = (answer) =>
    answer.total + answer.total_waiting
      ? html`
        ${answer.total_waiting > 0 && html`<${Waiting} key=${params.q} question=${question} />`}
        <${Placed} ...${answer} />`
      : nothing;
  return html`
    <div class="toolbar"><h1>Workloads</h1><${Search} label="Search by name" value=${params.q} /></div>
    <${MatchNotice} what="workloads" params=${params} />
    <${Loaded} from=${found}>${show}<//>`;
}

const fault = (count, word, tone) =>
  count > 0 && html`<${Badge} tone=${tone}>${number(count)} ${word}<//>`;

function Placed({ workloads, total, paging }) {
  const row = (each) => [
    html`<${WorkloadLink} name=${each.workload} />`,
    html`${number(each.replicas)} ${fault(each.offline, "offline", "bad")} ${fault(each.missing, "missing", "warn")}
      ${fault(each.completed, "completed", "good")} <${RolloutBadge} rollout=${each.rollout} />`,
    amounts(each.needs),
    html`<${Labels} labels=${each.labels} />`,
  ];
  return html`
    <section class="card workloads">
      <h2 role="status">${counted(total, "workload")}</h2>
      <${Pager} ...${paging} total=${total} noun="workload" />
      <${WholeTable} heads=${["Name", "Replicas", "Each needs", "Labels"]} items=${workloads} row=${row} />
    </section>`;
}

function Waiting({ question }) {
  const found = usePage("query.workloads", question, { size: 10, ...POLLING });
  const row = (each) => [
    html`<${WorkloadLink} name=${each.workload} />`,
    inAll(each),
    each.priority,
    waitsFor(each),
    clock(each.until),
  ];
  const show = ({ waiting, total_waiting: total, paging }) => html`
    <h2>${counted(total, "waiting request")}</h2>
    <${Pager} ...${paging} total=${total} noun="request" />
    <${WholeTable} heads=${["Name", "Needs", "Priority", "Waits for", "Waits until"]} items=${waiting} row=${row} />`;
  return html`<section class="card stacked"><${Loaded} from=${found} isQuiet>${show}<//></section>`;
}
