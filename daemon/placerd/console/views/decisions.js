import { get } from "../lib/api.js";
import { clock, counted, words } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import {
  Badge,
  Empty,
  Facts,
  Loaded,
  Moves,
  movesIn,
  Notice,
  Panel,
  Switch,
  WorkloadLink,
} from "../lib/parts.js";
import { address, here } from "../lib/route.js";
import { Explanation } from "./explanation.js";

const OUTCOMES = [
  [null, "All"],
  ["rejected", "Rejections"],
];

export function useDecisions(filters, isPaused = false) {
  const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value));
  const path = `decisions?${query}`;
  return useLoad([path, isPaused], (signal) => get(path, signal), { everyMs: !isPaused && 1200 });
}

export function Decisions({ params }) {
  const [isPaused, setPaused] = useState(false);
  const recent = useDecisions({ outcome: params.outcome }, isPaused);
  const show = ({ decisions, skipped }) => html`
    ${
      skipped > 0 &&
      html`<${Notice}>
        This is a sample: ${counted(skipped, "output")} came too fast to be read here. Kafka has them all.
      <//>`
    }
    ${
      decisions.length
        ? html`<div class="card flush"><${DecisionList} decisions=${decisions} params=${params} /></div>`
        : html`<${Empty} title="No recent ${params.outcome ? "rejections" : "decisions"}">
            New ones appear here as they are made.
          <//>`
    }`;
  return html`
    <div class="toolbar">
      <h1>Decisions</h1>
      <${Switch} label="Outcome" param="outcome" value=${params.outcome} options=${OUTCOMES} />
      <button type="button" onClick=${() => setPaused(!isPaused)}>${isPaused ? "Resume" : "Pause"}</button>
    </div>
    <div class="split wide">
      <div class="stack"><${Loaded} from=${recent}>${show}<//></div>
      ${params.seq && html`<${DecisionPanel} key=${params.seq} seq=${params.seq} />`}
    </div>`;
}

export function DecisionList({ decisions, params }) {
  const link = (seq) => (params ? here({ seq }) : address("decisions", { seq }));
  return html`
    <ol class="decisions">
      ${decisions.map(
        ({ seq, time, outcome, workload, why }) => html`
          <li key=${seq}>
            <a href=${link(seq)} aria-current=${String(seq) === params?.seq}>
              <time class="dim" datetime=${time} title=${time}>${clock(time)}</time>
              <span><${Badge}>${outcome}<//></span>
              <b>${workload}</b>
              <span class="dim">${why}</span>
            </a>
          </li>`,
      )}
    </ol>`;
}

function DecisionPanel({ seq }) {
  const found = useLoad(seq, (signal) => get(`decisions/${encodeURIComponent(seq)}`, signal));
  return html`
    <${Panel} title="Decision ${seq}" param="seq">
      <${Loaded} from=${found}>${(decision) => html`<${Decision} decision=${decision} />`}<//>
    <//>`;
}

function Decision({ decision }) {
  const moves = movesIn(decision);
  const failed = decision.placements?.filter((each) => each.failed).length;
  const facts = [
    ["Cause", words(decision.cause)],
    ["Request", decision.request],
    ["Time", new Date(decision.time).toLocaleString()],
    ["Holds", decision.placements && counted(decision.placements.length, "replica")],
    ["Failed", failed > 0 && counted(failed, "replica")],
    ["Missing", decision.missing > 0 && counted(decision.missing, "replica")],
  ];
  return html`
    <p class="lead">
      <${Badge}>${decision.outcome}<//> ${decision.workload && html`<${WorkloadLink} name=${decision.workload} />`}
    </p>
    <${Explanation} decision=${decision} />
    ${moves.length > 0 && html`<h3>Moves</h3><${Moves} moves=${moves} />`}
    <h3>Record</h3>
    <${Facts} items=${facts} />`;
}
