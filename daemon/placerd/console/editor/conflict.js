// Someone else has changed the rule that is being edited.

import { html, useLayoutEffect, useRef } from "../lib/html.js";
import { Facts } from "../lib/parts.js";
import { RuleText } from "./rule-text.js";

/** `onInsist` is given the rule that `mine` (null for a removal) is to replace, if any. */
export function Conflict({ original, theirs, mine, onInsist, onYield }) {
  const section = useRef();
  useLayoutEffect(() => {
    section.current.scrollIntoView({ block: "nearest" });
  }, []);
  const insist = (text, rule) =>
    html`<button type="button" onClick=${() => onInsist(rule)}>${text}</button>`;
  const version = (rule) => html`
    <div class="version">
      <${RuleText} rule=${rule} />${insist(mine ? "Replace it with mine" : "Remove it", rule)}
    </div>`;
  const versions = [
    ["You opened", html`<${RuleText} rule=${original} />`],
    ["Theirs", theirs.length ? theirs.map(version) : "They removed it."],
    ["Yours", mine ? html`<${RuleText} rule=${mine} />` : "You remove it."],
  ];
  return html`
    <section class="preview stack" ref=${section} aria-label="Conflict" role="alert">
      <h3><em>Someone else has changed this rule</em></h3>
      <${Facts} items=${versions} />
      <div class="actions">
        <button type="button" onClick=${onYield}>Keep theirs</button>
        ${mine && !theirs.length && insist("Add mine as a new rule")}
      </div>
    </section>`;
}
