import { counted } from "../lib/format.js";
import { html, useLayoutEffect, useRef } from "../lib/html.js";
import { Notice } from "../lib/parts.js";
import { address } from "../lib/route.js";
import { describeSteps, Steps } from "../lib/steps.js";
import { Explanation, Warnings } from "../views/explanation.js";
import { lossesIn } from "./trial.js";

/** Following a link in this tab would lose the form. */
function inNewTab(event) {
  const link = event.target.closest("a");
  if (link) Object.assign(link, { target: "_blank", rel: "opener" });
}

export function Preview(props) {
  const { answer } = props.tried;
  const section = useRef();
  useLayoutEffect(() => {
    section.current.scrollIntoView({ block: "nearest" });
  }, [answer]);
  return html`
    <section class="preview stack" ref=${section} aria-label="Preview" aria-live="polite"
      onClick=${inNewTab}>
      ${
        answer.outcome === "placed"
          ? html`<${Changes} ...${props} />`
          : html`<h3><em>This cannot be saved</em></h3><${Explanation} decision=${answer} mostNodes=${1} />`
      }
    </section>`;
}

function Changes({ tried, rule, isAgreed, onAgree }) {
  const { answer, steps } = tried;
  const [summary, losses] = [describeSteps(steps), lossesIn(tried)];
  const reason =
    rule && !rule.required
      ? "A preferred rule steers only replicas that are placed from now on."
      : "Every replica may stay where it is.";
  return html`
    <h3>${summary ? `Saving makes ${summary}` : "Saving moves nothing"}</h3>
    ${summary ? html`<${Steps} steps=${steps} />` : html`<p class="dim">${reason}</p>`}
    ${answer.rollout && html`<${Notice}>It is rolled out, so more may follow as its budget allows.<//>`}
    ${answer.missing > 0 && html`<${Notice} tone="warn">${counted(answer.missing, "replica")} would be missing.<//>`}
    <${Warnings} warnings=${answer.warnings} />
    ${
      losses &&
      html`<label class="notice bad consent">
        <input type="checkbox" checked=${isAgreed} onChange=${(event) => onAgree(event.target.checked)} />
        Yes, ${losses}
      </label>`
    }`;
}

/** The preview says what was done: `if_plan` holds it to that, and a repeated answer lists nothing. */
export function saved(tried, decision) {
  const { workload, missing, cancels } = tried.answer;
  const link = decision.duplicate ? { workload } : { seq: decision.seq };
  const text = html`
    Saved ${workload}, with ${describeSteps(tried.steps) || "no moves"}.
    ${cancels && ` The waiting update ${cancels} is cancelled.`}
    ${missing > 0 && ` It lacks ${counted(missing, "replica")}.`}${" "}
    <a href=${address("decisions", link)}>See the decision</a>`;
  return { tone: lossesIn(tried) || missing ? "warn" : "good", text };
}
