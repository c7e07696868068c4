import { describeMatch } from "../lib/expressions.js";
import { html } from "../lib/html.js";
import { Badge } from "../lib/parts.js";
import { KINDS, withDefaults } from "./rule.js";

export function RuleText({ rule }) {
  const { kind, required, weight, topology, match } = withDefaults(rule);
  return html`
    <div class="rule">
      <b>${KINDS[kind]}</b>${" "}
      <${Badge} tone=${required ? "accent" : ""}>${required ? "required" : `preferred, weight ${weight}`}<//>
      ${kind !== "node" && html`<span class="dim"> by ${topology}</span>`}
      <p><code>${describeMatch(match)}</code></p>
    </div>`;
}
