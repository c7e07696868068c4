import { get } from "../lib/api.js";
import { clock, counted, number, signature, words } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Loaded } from "../lib/loaded.js";
import { Badge, Empty, Facts, Notice, Panel, Switch, WorkloadLink } from "../lib/parts.js";
import { address, here } from "../lib/route.js";
import { describeSteps, Steps, stepsIn } from "../lib/steps.js";
import { Explanation } from "./explanation.js";
import { RolloutBadge } from "./rollout.js";

const OUTCOMES = [
  [null, "All"],
  ["rejected", "Rejections"],
];

export function useDecisions(filters, isPaused = false) {
  const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value));
  const path = `decisions?${query}`;
  return useLoad(path, (signal) => get(path, signal), { everyMs: 1200, isFinal: isPaused });
}

export function Decisions({ params }) {
  const [isPaused, setPaused] = useState(false);
  const { outcome, workload } = params;
  const recent = useDecisions({ outcome, workload }, isPaused);
  const noun = outcome ? "rejection" : "decision";
  const show = (found) => html`
    ${found.decisions.length > 0 && html`<div class="card flush"><${DecisionList} ...${found} params=${params} /></div>`}
    <${Extent} ...${found} noun=${noun} />`;
  return html`
    <div class="toolbar">
      <h1>Decisions</h1>
      <${Switch} label="Outcome" param="outcome" value=${outcome} options=${OUTCOMES} />
      <button type="button" onClick=${() => setPaused(!isPaused)}>${isPaused ? "Resume" : "Pause"}</button>
    </div>
    ${
      workload &&
      html`<${Notice}>
        Only those of <${WorkloadLink} name=${workload} />. <a href=${here({ workload: null })}>Show all</a>
      <//>`
    }
    <div class="split wide">
      <div class="stack"><${Loaded} from=${recent}>${show}<//></div>
      ${params.seq && html`<${DecisionPanel} key=${params.seq} seq=${params.seq} />`}
    </div>`;
}

/** Says how far the daemon has looked, so that a short list is not taken for the whole. */
export function Extent({ decisions, unread, more, noun }) {
  if (unread > 0) {
    return html`<${Notice}>Still searching: ${counted(unread, "output")} not read yet may hold more ${noun}s.<//>`;
  }
  const rest = "Kafka holds older outputs, which are not searched here.";
  if (decisions.length) {
    return (
      more && html`<p class="dim">These are the newest ${number(decisions.length)}. ${rest}</p>`
    );
  }
  return html`<${Empty} title="No recent ${noun}s">${more ? rest : "New ones appear here as they are made."}<//>`;
}

export function DecisionList({ decisions, params }) {
  const link = (seq) => (params ? here({ seq }) : address("decisions", { seq }));
  return html`
    <ol class="decisions">
      ${decisions.map(
        ({ seq, time, outcome, workload, why, ...signed }) => html`
          <li key=${seq}>
            <a href=${link(seq)} aria-current=${String(seq) === params?.seq}>
              <time class="dim" datetime=${time} title=${time}>${clock(time)}</time>
              <span><${Badge}>${outcome}<//></span>
              <b>${workload}</b>
              <span class="dim">${signature(signed) && html`<b>${signature(signed)}</b> · `}${why}</span>
            </a>
          </li>`,
      )}
    </ol>`;
}

function DecisionPanel({ seq }) {
  const found = useLoad(seq, (signal) => get(`decisions/${seq}`, signal), { isFinal: true });
  return html`
    <${Panel} title="Decision ${seq}" param="seq">
      <${Loaded} from=${found} isQuiet>${(decision) => html`<${Decision} decision=${decision} />`}<//>
    <//>`;
}

function Decision({ decision }) {
  const steps = stepsIn(decision);
  const held = decision.count ?? decision.placements?.length;
  const failed = (decision.placements ?? decision.changed)?.filter((each) => each.failed).length;
  const facts = [
    ["Cause", words(decision.cause)],
    ["Request", decision.request],
    ["Caused by", decision.caused_by],
    ["Actor", decision.actor],
    ["Reason", decision.reason],
    ["Reported", decision.message],
    ["Refused by quota", decision.quota],
    ["Revision", decision.revision],
    ["Rollout", decision.rollout && html`<${RolloutBadge} rollout=${decision.rollout} />`],
    ["Time", new Date(decision.time).toLocaleString()],
    ["Holds", held !== undefined && counted(held, "replica")],
    [
      "Part",
      decision.parts &&
        `${decision.part} of ${decision.parts}; the records before it list the replicas`,
    ],
    ["Failed", failed > 0 && counted(failed, "replica")],
    ["Missing", decision.missing > 0 && counted(decision.missing, "replica")],
  ];
  return html`
    <p class="lead">
      <${Badge}>${decision.outcome}<//> ${decision.workload && html`<${WorkloadLink} name=${decision.workload} />`}
    </p>
    <${Explanation} decision=${decision} />
    ${describeSteps(steps) && html`<h3>It made ${describeSteps(steps)}</h3><${Steps} steps=${steps} />`}
    <h3>Record</h3>
    <${Facts} items=${facts} />`;
}
