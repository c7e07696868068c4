// What saving would do besides changing the rule.

import { describeMatch } from "../lib/expressions.js";
import { html } from "../lib/html.js";
import { Notice } from "../lib/parts.js";
import { idOf, rulesOf, withDefaults } from "./rule.js";

const isAlternative = (rule) => rule.required && withDefaults(rule).kind === "node";

function alternativesTo(rule, original, workload) {
  const others = rulesOf(workload).filter((each) => !original || idOf(each) !== idOf(original));
  const texts = others.filter(isAlternative).map((each) => describeMatch(each.match));
  return (
    isAlternative(rule) &&
    texts.length > 0 &&
    `Required node rules are alternatives, so a node need not pass this one if ${texts.join(", or ")}.`
  );
}

export const Cautions = ({ opened, workload, original, rule }) =>
  [
    JSON.stringify(workload.spec) !== JSON.stringify(opened.spec) &&
      "This workload has changed since you opened the form. Saving changes only this rule of it.",
    rule && alternativesTo(rule, original, workload),
    workload.spec.pin &&
      "This workload is pinned. Pinned replicas go where the pin says, whatever the rules.",
    workload.placements.some((each) => each.failed) &&
      "Some replicas have failed. Saving starts them again.",
    workload.rollout &&
      `A rollout is ${workload.rollout.state}. Saving takes it over as a new update.`,
    workload.isWaiting && "An update of this workload waits for room. Saving cancels it.",
  ].map((text) => text && html`<${Notice} tone="warn">${text}<//>`);
