// Adding, editing or removing one rule: preview first, then save.

import { exactWorkload, newId, send } from "../lib/api.js";
import { describeMatch } from "../lib/format.js";
import { html, useRef, useState } from "../lib/html.js";
import { useAction, useLoad } from "../lib/load.js";
import { Dialog, Failure, Loaded, Notice, submitting } from "../lib/parts.js";
import { NeedsToken } from "../session.js";
import { RuleFields } from "./fields.js";
import { Preview } from "./preview.js";
import { draftOf, placeOf, requestFor, ruleOf } from "./rule.js";

export function RuleDialog({ params, session, onClose }) {
  const isNew = params.rule === "new";
  async function load(signal) {
    const workload = await exactWorkload(params.name, signal);
    const rules = workload.spec.affinity ?? [];
    const index = isNew ? rules.length : Number(params.rule);
    if (!isNew && !rules[index]) throw new Error("this workload has no such rule");
    return { workload, index };
  }
  const found = useLoad(params.name, load);
  const isRemoval = !isNew && Boolean(params.remove);
  const title = `${isNew ? "Add" : isRemoval ? "Remove" : "Edit"} an affinity rule`;
  const show = (opened) =>
    html`<${Editor} opened=${opened} isRemoval=${isRemoval} session=${session} onClose=${onClose} />`;
  return html`<${Dialog} title=${title} onClose=${() => onClose()}>
    <${Loaded} from=${found}>${show}<//>
    ${found.error && html`<button type="button" onClick=${() => onClose()}>Close</button>`}
  <//>`;
}

function Editor({ opened, isRemoval, session, onClose }) {
  const original = opened.workload.spec.affinity?.[opened.index];
  const [{ workload, index }, setBase] = useState(opened);
  const [draft, setDraft] = useState(() => draftOf(original));
  const rule = isRemoval ? null : ruleOf(draft);
  const request = requestFor(workload, index, rule);
  const trial = useAction(request);
  const saving = useAction(request);
  const id = useRef();

  const answer = saving.data ?? trial.data;
  const isOvertaken = answer?.outcome === "rejected" && answer.generation !== workload.generation;
  const maySave = trial.data?.outcome === "placed" && !saving.data && !saving.isBusy;
  const isLost = original && index === (workload.spec.affinity ?? []).length;

  function preview() {
    id.current = newId(); // one id for each preview, so saving twice changes things once
    saving.run(() => undefined);
    trial.run(() => send({ ...request, dry_run: true }));
  }
  const save = () =>
    saving.run(async () => {
      const decision = await send({ ...request, id: id.current });
      if (decision.outcome === "placed") onClose(decision);
      return decision;
    });
  const catchUp = () =>
    saving.run(async () => {
      const latest = await exactWorkload(workload.workload);
      setBase({ workload: latest, index: placeOf(original, latest) });
    });

  return html`
    <form class="stack" onSubmit=${submitting(() => session.mayWrite && preview())}>
      ${
        isRemoval
          ? html`<p><code>${describeMatch(original.match)}</code></p>`
          : html`<${RuleFields} draft=${draft} onChange=${setDraft} />`
      }
      <${Cautions} workload=${workload} isLost=${isLost} />
      <${Failure} error=${saving.error ?? trial.error} />
      ${
        isOvertaken
          ? html`<${Notice} tone="bad">
              This workload has changed since you opened it, so nothing was saved.${" "}
              <button type="button" onClick=${catchUp}>Load the change and keep my edit</button>
            <//>`
          : answer && html`<${Preview} answer=${answer} workload=${workload} rule=${rule} />`
      }
      <footer>
        <button type="button" onClick=${() => onClose()}>Cancel</button>
        ${
          session.mayWrite
            ? html`
              <button type="submit" class=${maySave ? "" : "primary"} aria-busy=${trial.isBusy}
                disabled=${!(isRemoval || rule)}>Preview</button>
              <button type="button" class=${maySave ? "primary" : ""} disabled=${!maySave}
                onClick=${save}>Save</button>`
            : html`<${NeedsToken} session=${session} to="preview and save" />`
        }
      </footer>
    </form>`;
}

const Cautions = ({ workload, isLost }) =>
  [
    workload.spec.pin &&
      "This workload is pinned. Pinned replicas go where the pin says, whatever the rules.",
    workload.placements.some((each) => each.failed) &&
      "Some replicas have failed. Saving starts them again.",
    workload.isWaiting && "An update of this workload waits for room. Saving cancels it.",
    isLost &&
      "The rule that you opened has been changed or removed. Saving leaves that change in place.",
  ].map((text) => text && html`<${Notice} tone="warn">${text}<//>`);
