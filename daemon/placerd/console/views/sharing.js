// Who uses what, and who waits for what.

import { ask } from "../lib/api.js";
import { amount, amounts, byName, counted, number, percent, span } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Pager, Table, useFirst, usePage, WholeTable } from "../lib/lists.js";
import { useLoad } from "../lib/load.js";
import { Loaded } from "../lib/loaded.js";
import { Badge, Bar, NodeLink, WorkloadLink } from "../lib/parts.js";
import { amend } from "../lib/route.js";
import { onDaemonClock } from "../lib/time.js";

const POLLING = { everyMs: 2000 };
const MOST_NODES = 3;

export function Sharing({ params }) {
  const usage = useLoad("usage", (signal) => ask("query.usage", {}, signal), POLLING);
  return html`
    <div class="toolbar"><h1>Sharing</h1></div>
    <${Loaded} from=${usage}>${({ quotas }) => html`<${Quotas} quotas=${quotas} />`}<//>
    <${Queue} params=${params} />
    <${Groups} label=${params.label} />`;
}

function Quotas({ quotas }) {
  const [first, more] = useFirst(quotas, 12);
  if (!quotas.length) {
    return html`<p class="dim">There are no quotas. <code>placerd quota put</code> makes one.</p>`;
  }
  return html`<div class="quotas">${first.map((each) => html`<${Quota} key=${each.name} ...${each} />`)}</div>${more}`;
}

const countLast = (a, b) => (a === "replicas") - (b === "replicas") || byName(a, b);

function Quota({ name, used, limit, guarantee, weight, share, borrowing, waiting }) {
  const limits = Object.entries(limit);
  const isOver = limits.some(([resource, most]) => used[resource] > most);
  const isFull = limits.some(([resource, most]) => most > 0 && used[resource] === most);
  // A resource may be named like something that every object has.
  const own = (amounts, key) => (Object.hasOwn(amounts, key) ? amounts[key] : undefined);
  const use = (key) =>
    html`<${Use} name=${key} used=${used[key]} limit=${own(limit, key)} guarantee=${own(guarantee, key)} />`;
  return html`
    <section class="card" aria-label="Quota ${name}">
      <div class="chips">
        <h2>${name}</h2>
        ${isOver ? html`<${Badge}>exceeded<//>` : isFull && html`<${Badge} tone="warn">at limit<//>`}
        ${borrowing && html`<${Badge} tone="accent">borrowing<//>`}
      </div>
      <p class="dim">${percent(share)} of the fleet · weight ${number(weight)} · ${number(waiting)} waiting</p>
      ${Object.keys(used).sort(countLast).map(use)}
    </section>`;
}

/** The bar ends at the limit, and has a mark at the guarantee. */
function Use({ name, used, limit, guarantee }) {
  const whole = Math.max(used, limit ?? 0, guarantee ?? 0) || 1;
  const allowed = Math.min(used, limit ?? used);
  const assured = Math.min(allowed, guarantee ?? allowed);
  const pieces = [
    ["used", assured / whole],
    ["need", (allowed - assured) / whole],
    ["short", (used - allowed) / whole],
  ];
  const figures = Object.entries({ used, guaranteed: guarantee, "at most": limit })
    .filter(([, value]) => value !== undefined)
    .map(([word, value]) => `${amount(name, value)} ${word}`);
  return html`
    <div class="resource">
      <b>${name}</b>
      <span class="dim">${figures.join(" · ")}</span>
      ${
        figures.length > 1 &&
        html`<span class="gauge">
          <${Bar} pieces=${pieces} />
          ${guarantee !== undefined && html`<i class="mark" style=${{ left: percent(guarantee / whole) }} />`}
        </span>`
      }
    </div>`;
}

const fromNow = (time) => new Date(time) - onDaemonClock();

/** What all of a waiting request's replicas need. */
export function inAll({ total: { replicas = 0, ...needs } }) {
  const count = counted(replicas, "replica");
  return Object.keys(needs).length ? `${amounts(needs)} in ${count}` : count;
}

export function waitsFor({ quota, reserved, starts, until }) {
  if (quota) return `the quota ${quota}`;
  if (!reserved?.length) return reserved ? "room, and can reserve none" : "room";
  const nodes = reserved
    .slice(0, MOST_NODES)
    .map((name, index) => html`${index > 0 && ", "}<${NodeLink} name=${name} />`);
  const more = reserved.length > MOST_NODES && ` and ${number(reserved.length - MOST_NODES)} more`;
  let start = "no start is known";
  if (starts) {
    const left = span(fromNow(starts));
    start =
      starts > until ? `free within ${left}, after its wait ends` : `can start within ${left}`;
  }
  return html`room reserved on ${nodes}${more}; ${start}`;
}

function Queue({ params }) {
  const found = usePage("query.workloads", { brief: true }, { size: 25, params, ...POLLING });
  function show({ waiting, total_waiting: total, paging }) {
    const before = (paging.page - 1) * paging.size;
    const row = (each) => [
      number(before + waiting.indexOf(each) + 1),
      html`<${WorkloadLink} name=${each.workload} />`,
      String(each.priority),
      html`<span class="chips">
        ${each.tenant ?? html`<span class="dim">none</span>`}
        ${each.within_guarantee && html`<${Badge} tone="good">within guarantee<//>`}
      </span>`,
      inAll(each),
      span(-fromNow(each.since)),
      waitsFor(each),
    ];
    const heads = ["Place", "Workload", "Priority", "Tenant", "Needs", "Waited", "Waits for"];
    return html`
      <h2>${total ? counted(total, "waiting request") : "Nothing is waiting"}</h2>
      <${Pager} ...${paging} total=${total} noun="request" />
      ${waiting.length > 0 && html`<${WholeTable} heads=${heads} items=${waiting} row=${row} />`}`;
  }
  return html`<section class="card stacked" aria-label="Queue"><${Loaded} from=${found} isQuiet>${show}<//></section>`;
}

function Groups({ label }) {
  const by = label?.trim() || null;
  const load = (signal) => ask("query.usage", { by }, signal);
  const found = useLoad(by, load, { everyMs: 5000, delayMs: 300 });
  const row = ({ value, replicas, used }) => [
    value ?? html`<span class="dim">no such label</span>`,
    number(replicas),
    amounts(used),
  ];
  const show = ({ groups }) =>
    html`<${Table} heads=${["Value", "Replicas", "Uses"]} items=${groups} row=${row} />`;
  return html`
    <section class="card" aria-label="Use by label">
      <div class="toolbar">
        <h2>Use by label</h2>
        <input type="search" aria-label="Label key" placeholder="A label's key, such as team"
          maxlength="253" value=${label ?? ""} onInput=${(event) => amend({ label: event.target.value })} />
      </div>
      ${by && html`<${Loaded} from=${found} isQuiet>${show}<//>`}
    </section>`;
}
