import { send } from "../lib/api.js";
import { Overtaken, useChange } from "../lib/change.js";
import { html } from "../lib/html.js";
import { Failure, Notice } from "../lib/parts.js";
import { describeSteps, Steps, stepsIn } from "../lib/steps.js";
import { NeedsToken } from "../session.js";

async function rehearse(workload) {
  const event = { type: "workload.rebalance", workload };
  const answer = await send({ ...event, dry_run: true });
  if (answer.outcome !== "applied") throw new Error(answer.error);
  return { event, answer, steps: stepsIn(answer) };
}

export function Rebalance({ workload, session }) {
  const change = useChange(workload, {
    title: `The rebalance of ${workload}`,
    rehearse: () => rehearse(workload),
    success: ({ steps }) => ({
      tone: "good",
      text: `Rebalanced ${workload} with ${describeSteps(steps)}.`,
    }),
  });
  if (!session.mayWrite) return html`<${NeedsToken} session=${session} to="preview a rebalance" />`;
  const { trial } = change;
  const steps = trial.data?.steps;
  const hasMoves = steps?.move.count > 0;
  return html`
    <div class="actions">
      <button type="button" aria-busy=${trial.isBusy} aria-disabled=${change.isSending}
        onClick=${change.preview}>Preview the rebalance</button>
      ${
        hasMoves &&
        html`<button type="button" class="primary" aria-disabled=${!change.mayApply}
          onClick=${change.apply}>Rebalance</button>`
      }
    </div>
    <${Failure} error=${trial.error} />
    <${Overtaken} trial=${trial} />
    ${hasMoves && html`<${Steps} steps=${steps} />`}
    ${
      steps &&
      !hasMoves &&
      html`<${Notice} tone="warn">
        A rebalance would move nothing: the replicas are pinned or not movable, or no better node takes them.
      <//>`
    }`;
}
