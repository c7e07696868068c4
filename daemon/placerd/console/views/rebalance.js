import { send } from "../lib/api.js";
import { Overtaken, useChange } from "../lib/change.js";
import { html } from "../lib/html.js";
import { Failure, Notice } from "../lib/parts.js";
import { describeSteps, Held, Steps, stepsIn } from "../lib/steps.js";
import { NeedsToken } from "../session.js";

async function rehearse(workload, level) {
  const event = { type: "workload.rebalance", workload, level };
  const answer = await send({ ...event, dry_run: true });
  if (answer.outcome !== "applied") throw new Error(answer.error);
  return { event, answer, steps: stepsIn(answer) };
}

export function Rebalance({ workload, level, session }) {
  const change = useChange(workload, {
    title: `The rebalance of ${workload}`,
    rehearse: () => rehearse(workload, level),
    success: ({ answer, steps }) => ({
      tone: "good",
      text: answer.held
        ? `The rebalance of ${workload} goes on as its budget allows.`
        : `Rebalanced ${workload} with ${describeSteps(steps)}.`,
    }),
  });
  if (!session.mayWrite) return html`<${NeedsToken} session=${session} to="preview a rebalance" />`;
  const { trial } = change;
  const steps = trial.data?.steps;
  const hasMoves = steps?.move.count > 0 || Boolean(trial.data?.answer.held);
  return html`
    <div class="actions">
      <button type="button" aria-busy=${trial.isBusy} aria-disabled=${change.isSending}
        onClick=${change.preview}>Preview the rebalance</button>
      ${
        hasMoves &&
        html`<button type="button" class="primary" aria-disabled=${!change.mayApply}
          onClick=${() => change.apply()}>Rebalance</button>`
      }
    </div>
    <${Failure} error=${trial.error} />
    <${Overtaken} trial=${trial} />
    ${hasMoves && html`<${Steps} steps=${steps} /><${Held} answer=${trial.data.answer} />`}
    ${
      steps &&
      !hasMoves &&
      html`<${Notice} tone="warn">
        A rebalance would move nothing: the replicas are pinned or not movable, or no better node takes them.
      <//>`
    }`;
}
