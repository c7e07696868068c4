import { ago, counted, number, words } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { Pager, usePage } from "../lib/lists.js";
import { Loaded } from "../lib/loaded.js";
import { Badge, Empty, NodeLink, Search, WorkloadLink } from "../lib/parts.js";
import { address } from "../lib/route.js";
import { zoneTerm } from "./node-search.js";
import { Rebalance } from "./rebalance.js";

const LEVELS = ["critical", "warn", "info"];
const MENDED_BY_REBALANCE = /^(replicas_one_|rule_violated|spread_skewed|quorum_in_one_zone)/;

const effectsOf = (risk) => LEVELS.reduce((sum, level) => sum + (risk.effects[level] ?? 0), 0);

const everyMs = ({ risks, total }) =>
  risks.reduce((sum, risk) => sum + effectsOf(risk), total) > 2000 ? 15_000 : 2000;

function scopeOf(risk) {
  if (risk.workload) return "Workloads";
  if (risk.node) return "Nodes";
  return risk.zone ? "Zones" : "The cell";
}

export function Risks({ params, session }) {
  const question = { folded: true, contains: params.q?.trim() || null };
  const firing = usePage("query.risks", question, { size: 50, params, everyMs, delayMs: 200 });
  const nothing = question.contains
    ? html`<${Empty} title="No risk matches">Try a name, a kind such as offline, or critical.<//>`
    : html`<${Empty} title="No risk is firing">One appears here within seconds of its cause.<//>`;
  const show = (answer) =>
    answer.total ? html`<${Page} ...${answer} question=${question} session=${session} />` : nothing;
  return html`
    <div class="toolbar">
      <h1>Risks</h1>
      <${Search} label="Search by name, kind or level" value=${params.q} />
    </div>
    <${Loaded} from=${firing}>${show}<//>`;
}

function Page({ risks, total, paging, ...rest }) {
  const section = ([scope, members]) => html`
    <section key=${scope} class="stack" aria-label=${scope}>
      <h2>${scope}</h2>
      ${members.map((risk) => html`<${Risk} key=${risk.key} risk=${risk} ...${rest} />`)}
    </section>`;
  return html`
    <${Pager} ...${paging} total=${total} noun="risk" />
    ${[...Map.groupBy(risks, scopeOf)].map(section)}`;
}

function Subject({ risk }) {
  if (risk.workload) return html`<${WorkloadLink} name=${risk.workload} />`;
  if (risk.node) return html`<${NodeLink} name=${risk.node} />`;
  if (!risk.zone) return risk.rule ?? risk.cell;
  return html`<a href=${address("fleet", { q: zoneTerm(risk.zone) })}>${risk.zone}</a>`;
}

function Risk({ risk, question, session }) {
  const loss = address("what-if", { lose: "zone", which: risk.zone });
  return html`
    <article class="card risk ${risk.level}" aria-label=${risk.key}>
      <header>
        <h3><${Subject} risk=${risk} /></h3>
        <${Badge}>${risk.level}<//><span>${words(risk.kind)}</span>
        <time class="dim" datetime=${risk.since} title=${risk.since}>began ${ago(risk.since)}</time>
      </header>
      <p>${risk.message}</p>
      ${
        risk.alternatives &&
        html`<p class="chips">
          <span class="dim">Alternatives</span>
          ${risk.alternatives.map((name) => html`<span class="chip">${name}</span>`)}
        </p>`
      }
      ${risk.kind === "zone_loss_unsurvivable" && html`<a class="button" href=${loss}>See what would be stranded</a>`}
      ${MENDED_BY_REBALANCE.test(risk.kind) && html`<${Rebalance} workload=${risk.workload} level=${risk.kind === "quorum_in_one_zone"} session=${session} />`}
      <${Fold} risk=${risk} question=${question} session=${session} />
    </article>`;
}

function Fold({ risk, question, session }) {
  const { key, effects } = risk;
  const [isOpen, setOpen] = useState(false);
  const levels = LEVELS.filter((level) => effects[level]);
  const count = effectsOf(risk);
  const tally = (level) =>
    html`<span class="badge ${level}">${number(effects[level])} ${level}</span>`;
  return (
    count > 0 &&
    html`
      <p class="chips">
        <button type="button" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>
          ${isOpen ? "Hide" : "Show"} ${counted(count, "effect")}
        </button>
        ${levels.map(tally)}
      </p>
      ${isOpen && html`<${Effects} question=${{ ...question, caused_by: key }} session=${session} />`}`
  );
}

function Effects({ question, session }) {
  const found = usePage("query.risks", question, { size: 20, everyMs });
  const show = (answer) => html`<${Page} ...${answer} question=${question} session=${session} />`;
  return html`<${Loaded} from=${found} isQuiet>${show}<//>`;
}
