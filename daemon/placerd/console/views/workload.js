import { RuleDialog } from "../editor/dialog.js";
import { COMBINING, KINDS } from "../editor/rule.js";
import { ask } from "../lib/api.js";
import { amounts, counted, describeMatch, grouped, number } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import {
  Badge,
  Empty,
  Facts,
  Labels,
  Loaded,
  movesIn,
  NodeLink,
  Notice,
  Stats,
  Table,
} from "../lib/parts.js";
import { address, amend, here } from "../lib/route.js";
import { NeedsToken } from "../session.js";
import { DecisionList, useDecisions } from "./decisions.js";
import { stateBadge, statesOf } from "./node-state.js";

const MOST_NODES_CHECKED = 500;
const SHOWN_APART = ["affinity", "needs", "replicas", "selector", "spread"];

const everyMs = (answer) => Math.max(2000, answer?.workloads[0]?.placements.length ?? 0);

export function Workload({ params, session }) {
  const { name } = params;
  const load = (signal) => ask("query.workloads", { workload: name }, signal);
  const found = useLoad(name, load, { everyMs });
  const [saved, setSaved] = useState();
  function close(decision) {
    setSaved(decision);
    amend({ rule: null, remove: null, rules: "open" });
    found.reload();
  }
  const show = ({ workloads: [workload], waiting }) => html`
    ${waiting.length > 0 && html`<${Notice} tone="warn">The request ${waiting[0].request} waits for room.<//>`}
    ${
      workload
        ? html`<${Detail} workload=${workload} params=${params} session=${session} />`
        : html`<${Empty} title="This workload holds nothing">It was released, or never placed.<//>`
    }`;
  return html`
    <div class="toolbar">
      <h1><a href=${address("workloads")}>Workloads</a><span class="dim"> / </span>${name}</h1>
      <a class="button" href=${address("what-if", { ask: "fit", like: name, count: 100 })}>How many more would fit?</a>
    </div>
    ${
      saved &&
      html`<${Notice} tone="good">
        Saved, with ${counted(movesIn(saved).length, "move")}.${" "}
        <a href=${address("decisions", { seq: saved.seq })}>See the decision</a>
      <//>`
    }
    <${Loaded} from=${found}>${show}<//>
    <${Latest} name=${name} />
    ${params.rule && html`<${RuleDialog} key=${params.rule} params=${params} session=${session} onClose=${close} />`}`;
}

/** What is amiss with the first of its nodes, by name. */
function useNodeStates(placements) {
  const nodes = [...new Set(placements.map((each) => each.node))].slice(0, MOST_NODES_CHECKED);
  const load = (signal) => ask("query.nodes", { nodes, brief: true, limit: nodes.length }, signal);
  const found = useLoad(nodes, load, { everyMs: 5000 }).data?.nodes ?? [];
  return new Map(found.map((node) => [node.node, statesOf(node)]));
}

function Detail({ workload, params, session }) {
  const { placements } = workload;
  const states = useNodeStates(placements);
  const zones = grouped(placements, (each) => each.zone);
  const failed = placements.filter((each) => each.failed).length;
  const stats = [
    ["Replicas", placements.length],
    ["Missing", workload.missing, "bad"],
    ...(failed ? [["Failed", failed, "bad"]] : []),
    ["Nodes", new Set(placements.map((each) => each.node)).size],
    ["Zones", zones.filter(([zone]) => zone !== null).length],
    ["Generation", String(workload.generation)],
  ];
  const row = (each) => [
    number(each.replica),
    html`<span class="chips">
      <${NodeLink} name=${each.node} />
      ${states.get(each.node)?.map(stateBadge)}
      ${each.failed && html`<${Badge} tone="bad">failed<//>`}
      ${each.from && html`<span class="dim">arriving from ${each.from}</span>`}
    </span>`,
    each.zone ?? html`<span class="dim">no zone</span>`,
  ];
  return html`
    <${Stats} items=${stats} />
    <div class="columns">
      <${Scheduling} workload=${workload} isOpen=${Boolean(params.rules)} session=${session} />
      <section class="card" aria-label="Replicas">
        <h2>Replicas</h2>
        <p class="chips">
          ${zones.map(([zone, held]) => html`<span class="chip">${zone ?? "no zone"} × ${number(held.length)}</span>`)}
        </p>
        <${Table} heads=${["Replica", "Node", "Zone"]} items=${placements} row=${row} page=${12} />
      </section>
    </div>`;
}

function describeSpread({ topology, max, max_skew, selector }) {
  const skew = max_skew ?? (max ? null : 1);
  const limits = [max && `at most ${max} in each`, skew && `a skew of at most ${skew}`];
  const among = selector ? `, among ${JSON.stringify(selector)}` : "";
  return `by ${topology}: ${limits.filter(Boolean).join(" and ")}${among}`;
}

function Scheduling({ workload: { spec, needs, labels, priority }, isOpen, session }) {
  const rules = spec.affinity ?? [];
  const others = Object.entries(spec).filter(([key]) => !SHOWN_APART.includes(key));
  const facts = [
    ["Asks for", spec.replicas === "all" ? "every node" : counted(spec.replicas ?? 1, "replica")],
    ["Each needs", amounts(needs)],
    ["Labels", Object.keys(labels).length > 0 && html`<${Labels} labels=${labels} />`],
    ["Priority", priority !== 0 && String(priority)],
    ["Selector", spec.selector && html`<${Labels} labels=${spec.selector} />`],
    ["Spread", spec.spread?.map(describeSpread).join("; ")],
    ...others.map(([key, value]) => [key, html`<code>${JSON.stringify(value)}</code>`]),
    [
      "Affinity",
      html`<a href=${here({ rules: isOpen ? null : "open" })} aria-expanded=${isOpen}>
        ${counted(rules.length, "affinity rule")}
      </a>`,
    ],
  ];
  return html`
    <section class="card" aria-label="Scheduling">
      <h2>Scheduling</h2>
      <${Facts} items=${facts} />
      ${isOpen && html`<${Rules} rules=${rules} session=${session} />`}
    </section>`;
}

function Rules({ rules, session }) {
  const item = ({ kind = "node", required, weight = 1, topology = "node", match }, index) => html`
    <li>
      <div>
        <b>${KINDS[kind]}</b>${" "}
        <${Badge} tone=${required ? "accent" : ""}>${required ? "required" : `preferred, weight ${weight}`}<//>
        ${kind !== "node" && html`<span class="dim"> by ${topology}</span>`}
        <p><code>${describeMatch(match)}</code></p>
      </div>
      ${
        session.mayWrite &&
        html`
          <a class="button" href=${here({ rule: index })}>Edit</a>
          <a class="button" href=${here({ rule: index, remove: "yes" })}>Remove</a>`
      }
    </li>`;
  return html`
    ${rules.length > 0 && html`<ol class="rules" aria-label="Affinity rules">${rules.map(item)}</ol>`}
    <p class="dim">${COMBINING}</p>
    ${
      session.mayWrite
        ? html`<a class="button primary" href=${here({ rule: "new" })}>Add a rule</a>`
        : html`<${NeedsToken} session=${session} to="edit" />`
    }`;
}

function Latest({ name }) {
  const decisions = useDecisions({ workload: name }).data?.decisions ?? [];
  return (
    decisions.length > 0 &&
    html`<section class="card" aria-label="Recent decisions">
      <h2>Recent decisions</h2>
      <${DecisionList} decisions=${decisions.slice(0, 8)} />
    </section>`
  );
}
