import { RuleDialog } from "../editor/dialog.js";
import { COMBINING, idOf } from "../editor/rule.js";
import { RuleText } from "../editor/rule-text.js";
import { ask } from "../lib/api.js";
import { ago, amounts, counted, grouped, number, signature, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useFirst, WholeTable } from "../lib/lists.js";
import { useLoad } from "../lib/load.js";
import { Loaded, useFreshness } from "../lib/loaded.js";
import { Badge, Empty, Facts, Labels, NodeLink, Notice, Stats } from "../lib/parts.js";
import { address, amend, here } from "../lib/route.js";
import { NeedsToken } from "../session.js";
import { HeldCards } from "./cards.js";
import { DecisionList, Extent, useDecisions } from "./decisions.js";
import { stateBadge, statesOf } from "./node-state.js";
import { Rollout } from "./rollout.js";
import { waitsFor } from "./sharing.js";

const LATEST = 8;
const SHOWN_APART = ["affinity", "needs", "replicas", "roles", "selector", "spread"];

const everyMs = (answer) => Math.max(2000, answer.workloads[0]?.placements.length ?? 0);

/** With every page of a set that comes in pages. */
async function listing(name, signal) {
  const answer = await ask("query.workloads", { workload: name }, signal);
  const [whole] = answer.workloads;
  for (let next = whole?.next_replica; next; ) {
    const from_replica = next;
    const asked = { workload: name, from_replica };
    const [page] = (await ask("query.workloads", asked, signal)).workloads;
    whole.placements.push(...(page?.placements.filter((p) => p.replica >= from_replica) ?? []));
    next = page?.next_replica;
  }
  return answer;
}

export function Workload({ params, session }) {
  const { name } = params;
  const found = useLoad(name, (signal) => listing(name, signal), { everyMs });
  function close() {
    amend({ rule: null, remove: null, rules: "open" });
    found.reload();
  }
  const show = ({ workloads: [workload], waiting }) => html`
    ${waiting.length > 0 && html`<${Notice} tone="warn">The request ${waiting[0].request} waits for ${waitsFor(waiting[0])}.<//>`}
    ${
      workload
        ? html`<${Detail} workload=${workload} params=${params} session=${session} onChange=${found.reload} />`
        : html`<${Empty} title="This workload holds nothing">It has ended, was released, or was never placed.<//>`
    }`;
  return html`
    <div class="toolbar">
      <h1><a href=${address("workloads")}>Workloads</a><span class="dim"> / </span>${name}</h1>
      <a class="button" href=${address("what-if", { ask: "fit", like: name, count: 100 })}>How many more would fit?</a>
    </div>
    <${Loaded} from=${found}>${show}<//>
    <${History} name=${name} />
    <${Latest} name=${name} />
    ${params.rule && html`<${RuleDialog} key="${params.rule}/${params.remove}" params=${params} session=${session} onClose=${close} />`}`;
}

/** What is amiss with each of their nodes, by name, as far as that is known. */
function useNodeStates(placements) {
  const nodes = [...new Set(placements.map((each) => each.node))];
  const load = (signal) => ask("query.nodes", { nodes, brief: true, limit: nodes.length }, signal);
  const found = useLoad(nodes, load, { everyMs: Math.max(2000, 3 * nodes.length) });
  if (useFreshness(found).isStale || found.error) return () => ["state unknown"];
  const states = new Map(found.data?.nodes.map((node) => [node.node, statesOf(node)]));
  return (name) => states.get(name) ?? [];
}

function stateOf({ state, stopped, failed }) {
  if (stopped) return "stopped";
  return failed ? "failed" : state;
}

function Replicas({ placements }) {
  const [first, more] = useFirst(placements, 12);
  const statesOfNode = useNodeStates(first);
  const hasCards = placements.some((each) => each.gpus);
  const heads = ["Replica", "Node", "Zone", "State", "Revision", ...(hasCards ? ["Cards"] : [])];
  const row = (each) => [
    each.role ? `${number(each.replica)} · ${each.role}` : number(each.replica),
    html`<span class="chips">
      <${NodeLink} name=${each.node} />
      ${statesOfNode(each.node).map(stateBadge)}
      ${each.from && html`<span class="dim">arriving from ${each.from}</span>`}
    </span>`,
    each.zone ?? html`<span class="dim">no zone</span>`,
    html`<span class="chips">
      <${Badge}>${stateOf(each)}<//>${each.message && html`<span class="dim">${each.message}</span>`}
    </span>`,
    String(each.revision),
    ...(hasCards ? [html`<${HeldCards} cards=${each.gpus} />`] : []),
  ];
  return html`<${WholeTable} heads=${heads} items=${first} row=${row} />${more}`;
}

function Detail({ workload, params, session, onChange }) {
  const { placements, offline } = workload;
  const zones = grouped(placements, (each) => each.zone);
  const failed = placements.filter((each) => each.failed).length;
  const stopped = placements.filter((each) => each.stopped).length;
  const stats = [
    ["Replicas", placements.length],
    ["Available", workload.available],
    ...(stopped ? [["Stopped", stopped, "warn"]] : []),
    ...(workload.completed ? [["Completed", workload.completed, "good"]] : []),
    ["Missing", workload.missing, "bad"],
    ...(offline ? [["Offline", offline, "bad"]] : []),
    ...(failed ? [["Failed", failed, "bad"]] : []),
    ["Nodes", new Set(placements.map((each) => each.node)).size],
    ["Zones", zones.filter(([zone]) => zone !== null).length],
    ["Revision", String(workload.revision)],
    ["Generation", String(workload.generation)],
  ];
  return html`
    <${Stats} items=${stats} />
    <${Rollout} workload=${workload} session=${session} onChange=${onChange} />
    <div class="columns">
      <${Scheduling} workload=${workload} isOpen=${Boolean(params.rules)} session=${session} />
      <section class="card replicas" aria-label="Replicas">
        <h2>Replicas</h2>
        <p class="chips">
          ${zones.map(([zone, held]) => html`<span class="chip">${zone ?? "no zone"} × ${number(held.length)}</span>`)}
        </p>
        <${Replicas} placements=${placements} />
      </section>
    </div>`;
}

function describeSpread({ topology, max, max_skew, selector }) {
  const skew = max_skew ?? (max ? null : 1);
  const limits = [max && `at most ${max} in each`, skew && `a skew of at most ${skew}`];
  const among = selector ? `, among ${JSON.stringify(selector)}` : "";
  return `by ${topology}: ${limits.filter(Boolean).join(" and ")}${among}`;
}

const describeBudget = ({ name, max_unavailable: most, unavailable }) => html`
  <p>
    ${name === null ? "Its own" : html`<code>${name}</code>`}: ${number(unavailable)} unavailable, of at most ${number(most)}
    ${" "}${unavailable >= most && html`<${Badge}>${unavailable > most ? "exceeded" : "spent"}<//>`}
  </p>`;

function describeRole({ name, replicas = 1, needs = {}, ...rest }) {
  const each = Object.entries(needs).map(([resource, need]) => `${need} ${resource}`);
  return html`
    <p>
      <code>${name}</code>: ${counted(replicas, "replica")}${each.length > 0 && ` of ${each.join(" · ")}`}
      ${" "}${Object.keys(rest).length > 0 && html`<code>${JSON.stringify(rest)}</code>`}
    </p>`;
}

function Scheduling({ workload, isOpen, session }) {
  const { spec, needs, labels, priority, budgets, expires } = workload;
  const roles = spec.roles?.length > 0 && spec.roles.map(describeRole);
  const count = spec.replicas === "all" ? "every node" : counted(spec.replicas ?? 1, "replica");
  const rules = spec.affinity ?? [];
  const others = Object.entries(spec).filter(([key]) => !SHOWN_APART.includes(key));
  const facts = [
    ["Asks for", roles || count],
    ["Each needs", !roles && !(spec.gpu && !Object.keys(needs).length) && amounts(needs)],
    ["Expires", expires && new Date(expires).toLocaleString()],
    ["Labels", Object.keys(labels).length > 0 && html`<${Labels} labels=${labels} />`],
    ["Priority", priority !== 0 && String(priority)],
    ["Selector", spec.selector && html`<${Labels} labels=${spec.selector} />`],
    ["Spread", spec.spread?.map(describeSpread).join("; ")],
    ["Budgets", budgets.length > 0 && budgets.map(describeBudget)],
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
  const item = (rule) => html`
    <li key=${idOf(rule)}>
      <${RuleText} rule=${rule} />
      ${
        session.mayWrite &&
        html`
          <a class="button" href=${here({ rule: idOf(rule) })}>Edit</a>
          <a class="button" href=${here({ rule: idOf(rule), remove: "yes" })}>Remove</a>`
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

const MOST_STEPS = 3;

function stepsOf({ moves, removed, more_moves = 0, more_removed = 0 }) {
  const steps = [
    ...moves.map(({ replica, from, to }) => `replica ${replica} moved from ${from} to ${to}`),
    ...removed.map(({ replica, node }) => `replica ${replica} left ${node}`),
  ];
  const more = steps.length + more_moves + more_removed - MOST_STEPS;
  return [...steps.slice(0, MOST_STEPS), ...(more > 0 ? [`${number(more)} more`] : [])];
}

/** From the cell's own state, so it outlasts the recent decisions. */
function History({ name }) {
  const found = useLoad(name, (signal) => ask("query.history", { workload: name }, signal), {
    everyMs: 2000,
  });
  const row = (change) => [
    html`<time datetime=${change.time} title=${ago(change.time)}>
      ${change.time.slice(0, 10)} ${change.time.slice(11, 19)}Z
    </time>`,
    words(change.cause),
    String(change.revision),
    [...stepsOf(change), change.why].join("; "),
    signature(change),
  ];
  const show = ({ changes, exists, complete }) => html`
    ${changes.length > 0 && html`<${WholeTable} heads=${["When", "Cause", "Revision", "What", "Who"]} items=${changes} row=${row} />`}
    ${
      !complete &&
      html`<p class="dim">
        ${exists ? "Older changes are not kept here." : "The cell keeps nothing of a workload that it does not hold."}
        ${" "}<code>placerd history --since</code> searches the decisions.
      </p>`
    }`;
  return html`
    <section class="card stacked" aria-label="History">
      <h2>History</h2>
      <${Loaded} from=${found} isQuiet>${show}<//>
    </section>`;
}

function Latest({ name }) {
  const show = (found) => html`
    <${DecisionList} decisions=${found.decisions.slice(0, LATEST)} />
    ${
      found.decisions.length > LATEST
        ? html`<a href=${address("decisions", { workload: name })}>Show more</a>`
        : html`<${Extent} ...${found} noun="decision" />`
    }`;
  return html`
    <section class="card" aria-label="Recent decisions">
      <h2>Recent decisions</h2>
      <${Loaded} from=${useDecisions({ workload: name })} isQuiet>${show}<//>
    </section>`;
}
