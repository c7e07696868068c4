// Adding, editing or removing one rule: preview first, then save.

import { exactWorkload } from "../lib/api.js";
import { Overtaken, useChange } from "../lib/change.js";
import { html, useEffect, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Loaded } from "../lib/loaded.js";
import { Dialog, Failure, submitting } from "../lib/parts.js";
import { Receipt } from "../lib/sending.js";
import { NeedsToken } from "../session.js";
import { Cautions } from "./cautions.js";
import { Conflict } from "./conflict.js";
import { RuleFields } from "./fields.js";
import { Preview, saved } from "./preview.js";
import { draftOf, idOf, requireWhole, ruleOf, rulesOf } from "./rule.js";
import { RuleText } from "./rule-text.js";
import { lossesIn, rehearseEdit } from "./trial.js";

export function RuleDialog({ params, session, onClose }) {
  const isNew = params.rule === "new";
  async function load(signal) {
    const workload = await exactWorkload(params.name, signal);
    if (session.mayWrite) requireWhole(workload);
    const original = rulesOf(workload).find((each) => idOf(each) === params.rule);
    if (!isNew && !original) throw new Error("this rule has been changed or removed");
    return { workload, original };
  }
  const found = useLoad(params.name, load, { isFinal: true });
  const isRemoval = !isNew && Boolean(params.remove);
  const title = `${isNew ? "Add" : isRemoval ? "Remove" : "Edit"} an affinity rule`;
  const show = (opened) =>
    html`<${Editor} opened=${opened} isRemoval=${isRemoval} session=${session} onClose=${onClose} />`;
  return html`<${Dialog} title=${title} onClose=${onClose}>
    <${Loaded} from=${found} isQuiet>${show}<//>
    ${!found.data && html`<button type="button" onClick=${onClose}>Close</button>`}
  <//>`;
}

function Editor({ opened, isRemoval, session, onClose }) {
  const [base, setBase] = useState(opened); // the version that the person has seen
  const [draft, setDraft] = useState(() => draftOf(opened.original));
  const [agreed, setAgreed] = useState(); // the trial whose losses are accepted
  const rule = isRemoval ? null : ruleOf(draft);
  const change = useChange([isRemoval, rule], {
    title: `The change to ${opened.workload.workload}`,
    rehearse: () => rehearseEdit(base, rule),
    success: saved,
    onDone: onClose,
  });
  const { trial, sending, isSending } = change;
  const tried = trial.data;
  const isComplete = isRemoval || Boolean(rule);
  const maySave = change.mayApply && (agreed === tried || !lossesIn(tried));
  useEffect(() => {
    if (base !== opened) change.preview();
  }, [base]);

  return html`
    <form class="stack" onSubmit=${submitting(() => session.mayWrite && isComplete && change.preview())}>
      <fieldset class="whole" disabled=${isSending}>
        ${
          isRemoval
            ? html`<${RuleText} rule=${base.original} />`
            : html`<${RuleFields} draft=${draft} onChange=${setDraft} />`
        }
        ${
          !tried?.theirs &&
          html`<${Cautions} opened=${opened.workload} workload=${tried?.workload ?? base.workload}
            original=${base.original} rule=${rule} />`
        }
        <${Failure} error=${trial.error} />
        <${Overtaken} trial=${trial} />
        ${trial.isBusy && html`<p class="dim" aria-busy="true">Previewing…</p>`}
        ${
          tried?.theirs &&
          html`<${Conflict} original=${base.original} theirs=${tried.theirs} mine=${rule} onYield=${onClose}
            onInsist=${(original) => setBase({ workload: tried.workload, original })} />`
        }
        ${
          tried?.answer &&
          html`<${Preview} tried=${tried} rule=${rule} isAgreed=${agreed === tried}
            onAgree=${(isAgreed) => setAgreed(isAgreed ? tried : undefined)} />`
        }
      </fieldset>
      <footer>
        ${sending && html`<${Receipt} sending=${sending} />`}
        <button type="button" onClick=${onClose}>${isSending ? "Close" : "Cancel"}</button>
        ${
          session.mayWrite
            ? html`
              <button type="submit" class=${change.mayApply ? "" : "primary"} aria-busy=${trial.isBusy}
                aria-disabled=${isSending || !isComplete}>Preview</button>
              <button type="button" class=${maySave ? "primary" : ""} aria-disabled=${!maySave}
                onClick=${() => maySave && change.apply()}>Save</button>`
            : html`<${NeedsToken} session=${session} to="preview and save" />`
        }
      </footer>
    </form>`;
}
