import { ask, newId, send } from "../lib/api.js";
import { ago, counted, number, words } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useAction, useLoad } from "../lib/load.js";
import {
  Badge,
  Empty,
  Failure,
  Loaded,
  Moves,
  movesIn,
  NodeLink,
  Notice,
  WorkloadLink,
} from "../lib/parts.js";
import { address } from "../lib/route.js";
import { NeedsToken } from "../session.js";

const LEVELS = { critical: "Critical", warn: "Warning", info: "Information" };
const MENDED_BY_REBALANCE = /^(replicas_one_|rule_violated|spread_skewed)/;
const LISTED = 200;

const everyMs = (answer) => (answer?.total > 2000 ? 15_000 : 2000);

export function Risks({ session }) {
  const [done, setDone] = useState();
  const load = (signal) => ask("query.risks", { limit: LISTED }, signal);
  const firing = useLoad("risks", load, { everyMs });
  const level = (title, risks) =>
    risks.length > 0 &&
    html`
      <section class="stack" aria-label=${title}>
        <h2>${title} <span class="count">${risks.length}</span></h2>
        ${risks.map(
          (risk) =>
            html`<${Risk} key=${risk.key} risk=${risk} session=${session} onDone=${setDone} />`,
        )}
      </section>`;
  const show = ({ risks, total }) => html`
    ${!total && html`<${Empty} title="No risk is firing">One appears here within seconds of its cause.<//>`}
    ${total > LISTED && html`<${Notice}>These are the gravest ${LISTED} of ${number(total)}.<//>`}
    ${Object.entries(LEVELS).map(([name, title]) =>
      level(
        title,
        risks.filter((risk) => risk.level === name),
      ),
    )}`;
  return html`
    <div class="toolbar"><h1>Risks</h1></div>
    ${done && html`<${Notice} tone="good">${done}<//>`}
    <${Loaded} from=${firing}>${show}<//>`;
}

function Subject({ risk }) {
  if (risk.workload) return html`<${WorkloadLink} name=${risk.workload} />`;
  if (risk.node) return html`<${NodeLink} name=${risk.node} />`;
  if (risk.zone) return html`<a href=${address("fleet", { q: risk.zone })}>${risk.zone}</a>`;
  return risk.rule ?? risk.cell;
}

function Risk({ risk, session, onDone }) {
  const loss = address("what-if", { lose: "zone", which: risk.zone });
  return html`
    <article class="card risk ${risk.level}" aria-label=${risk.key}>
      <header>
        <h3><${Subject} risk=${risk} /></h3>
        <${Badge} tone=${{ critical: "bad", warn: "warn", info: "accent" }[risk.level]}>${words(risk.kind)}<//>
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
      ${
        MENDED_BY_REBALANCE.test(risk.kind) &&
        html`<${Rebalance} workload=${risk.workload} session=${session} onDone=${onDone} />`
      }
    </article>`;
}

async function rebalance(workload, fields) {
  const ack = await send({ type: "workload.rebalance", workload, ...fields });
  if (ack.outcome !== "applied") throw new Error(ack.error);
  return ack;
}

function Rebalance({ workload, session, onDone }) {
  const action = useAction(workload);
  if (!session.mayWrite) return html`<${NeedsToken} session=${session} to="preview a rebalance" />`;
  const moves = action.data && movesIn(action.data);
  const preview = () => action.run(() => rebalance(workload, { dry_run: true }));
  const apply = () =>
    action.run(async () => {
      const { moves, more_moves: more = 0 } = await rebalance(workload, { id: newId() });
      onDone(`Rebalanced ${workload} with ${counted(moves.length + more, "move")}.`);
    });
  return html`
    <div class="actions">
      <button type="button" aria-busy=${action.isBusy} onClick=${preview}>Preview the rebalance</button>
      ${moves?.length > 0 && html`<button type="button" class="primary" onClick=${apply}>Rebalance</button>`}
    </div>
    <${Failure} error=${action.error} />
    ${moves?.length > 0 && html`<${Moves} moves=${moves} />`}
    ${
      moves?.length === 0 &&
      html`<${Notice}>
        A rebalance would move nothing: the replicas are pinned or not movable, or no better node takes them.
      <//>`
    }`;
}
