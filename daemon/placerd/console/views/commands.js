// Buttons for commands. Each shows its dry run, and is sent only once that is confirmed.

import { send } from "../lib/api.js";
import { Overtaken, useChange } from "../lib/change.js";
import { sentence } from "../lib/format.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../lib/html.js";
import { Failure, Notice, submitting } from "../lib/parts.js";
import { describeSteps, Held, Steps, stepsIn } from "../lib/steps.js";
import { NeedsToken } from "../session.js";

/**
 * Each of `offers` has a `label`, an `event`, a `title` for its receipt, and says what it `does`
 * and what is then `done`. It may have a `caveat(steps)`. A preview closes when `state` changes.
 */
export function Commands({ offers, state, to, session, onDone }) {
  const [chosen, setChosen] = useState();
  const id = JSON.stringify(state);
  if (!session.mayWrite)
    return html`<div class="actions"><${NeedsToken} session=${session} to=${to} /></div>`;
  const open = chosen?.id === id && offers.find((each) => each.label === chosen.label);
  const choice = ({ label }) => html`
    <button type="button" key=${label} aria-expanded=${label === open?.label}
      onClick=${() => setChosen({ id, label })}>${label}…</button>`;
  const close = () => setChosen();
  function finish() {
    close();
    onDone();
  }
  return html`
    <div class="actions">${offers.map(choice)}</div>
    ${open && html`<${Confirmation} key=${open.label} offer=${open} onClose=${close} onDone=${finish} />`}`;
}

function Confirmation({ offer, onClose, onDone }) {
  const { label, event, title, does, done, caveat } = offer;
  async function rehearse() {
    const answer = await send({ ...event, dry_run: true });
    if (answer.outcome !== "applied") throw new Error(answer.error);
    return { event, answer, steps: stepsIn(answer) };
  }
  const success = () => ({ tone: "good", text: done });
  const change = useChange(event, { title, rehearse, success, onDone, hasPlan: false });
  const { trial } = change;
  const form = useRef();
  useEffect(() => {
    change.preview();
  }, []);
  useLayoutEffect(() => {
    form.current.scrollIntoView({ block: "nearest" });
  }, [trial.data]);
  const confirm = ({ reason }) => change.apply({ reason: reason.trim() || undefined });
  const warning = trial.data && caveat?.(trial.data.steps);
  return html`
    <form class="preview stack" ref=${form} aria-label="Preview" onSubmit=${submitting(confirm)}>
      <p>${does}</p>
      ${trial.isBusy && html`<p class="dim" aria-busy="true">Previewing…</p>`}
      <${Failure} error=${trial.error} />
      <${Overtaken} trial=${trial} />
      ${trial.data && html`<${FirstSteps} ...${trial.data} />`}
      ${warning && html`<${Notice} tone="warn">${sentence(warning)}<//>`}
      <label>Reason<input name="reason" maxlength="253" placeholder="Optional, for the record" /></label>
      <footer>
        <button type="button" onClick=${onClose}>Cancel</button>
        <button type="submit" class="primary" aria-disabled=${!change.mayApply}>${label}</button>
      </footer>
    </form>`;
}

function FirstSteps({ answer, steps }) {
  const summary = describeSteps(steps);
  return html`
    <h3>${summary ? `It starts with ${summary}` : "No replica would move now"}</h3>
    <${Steps} steps=${steps} />
    <${Held} answer=${answer} />`;
}
