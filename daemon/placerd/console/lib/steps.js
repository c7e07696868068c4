// What a decision, a preview or an ack does to replicas.

import { counted, sentence } from "./format.js";
import { html } from "./html.js";
import { Table } from "./lists.js";
import { NodeLink, Notice } from "./parts.js";

/** A change lists its additions. Otherwise they are told from the placements that the workload `held` before. */
export function stepsIn(answer, held) {
  const { workload, moves = [], removed = [], stopped = [], placements = [] } = answer;
  const before = new Set((held ?? placements).map((each) => each.replica));
  const added = answer.added ?? placements.filter((each) => !before.has(each.replica));
  const kind = (items, more = 0) => ({
    items: items.map((each) => ({ workload, ...each })),
    count: items.length + more,
  });
  return {
    eviction: kind(answer.victims ?? [], answer.more_victims),
    removal: kind(removed, answer.more_removed),
    move: kind(moves, answer.more_moves),
    stop: kind(stopped, answer.more_stopped),
    addition: kind(added),
  };
}

const kindsIn = (steps) => Object.entries(steps).filter(([, { count }]) => count > 0);

/** Such as "3 removals and 1 move", or nothing if there is no step. */
export const describeSteps = (steps) =>
  new Intl.ListFormat("en").format(kindsIn(steps).map(([kind, { count }]) => counted(count, kind)));

const HEADS = {
  eviction: ["Evicted", "From"],
  removal: ["Removed", "From"],
  move: ["Moved", "From", "To"],
  stop: ["Stopped", "On"],
  addition: ["Added", "On"],
};

function row({ workload, replica, from, to, node }) {
  const nodes = node ? [node] : [from, to];
  return [`${workload}/${replica}`, ...nodes.map((name) => html`<${NodeLink} name=${name} />`)];
}

export const Steps = ({ steps }) =>
  kindsIn(steps).map(
    ([kind, { items, count }]) => html`
      <div key=${kind} class="steps ${kind}">
        <${Table} heads=${HEADS[kind]} items=${items} page=${10} row=${row} />
        ${count > items.length && html`<p class="dim">And ${counted(count - items.length, `more ${kind}`)}, too many to list.</p>`}
      </div>`,
  );

/** The budget that holds the rest back. */
export const Held = ({ answer }) =>
  answer.held && html`<${Notice} tone="warn">${sentence(answer.held)}<//>`;
