// Taking a node out of service, and back in.

import { counted, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Notice } from "../lib/parts.js";
import { address } from "../lib/route.js";
import { Commands } from "./commands.js";

function offersFor({ node, load, stopped, cordoned, flapping, drain }) {
  function caveat({ move, removal, stop }) {
    // Victims on other nodes are among the steps.
    const own = ({ items, count }) =>
      count - items.filter((each) => (each.node ?? each.from) !== node).length;
    const left = load - stopped - own(move) - own(removal) - stop.count;
    return (
      left > 0 &&
      `${counted(left, "replica")} would stay for now, until a budget, a handover or room elsewhere allows more.`
    );
  }
  const cordon = {
    label: "Cordon",
    event: { type: "node.cordon", node },
    title: `The cordon of ${node}`,
    does: "It takes no new replicas. Those that it holds keep running.",
    done: `Cordoned ${node}.`,
  };
  const uncordon = {
    label: "Uncordon",
    event: { type: "node.uncordon", node },
    title: `The uncordon of ${node}`,
    does: "It takes replicas again. Any drain or hold ends, and replicas that were stopped on it start.",
    done: `Uncordoned ${node}.`,
  };
  const away = {
    label: "Drain",
    event: { type: "node.drain", node },
    title: `The drain of ${node}`,
    does: "It is cordoned, and its replicas move away as their budgets allow. Unmovable ones block it.",
    done: `Draining ${node}. Uncordon it to call that off.`,
    caveat,
  };
  const inPlace = {
    ...away,
    label: "Drain in place",
    event: { ...away.event, in_place: true },
    does: "For a reboot. Pinned and unmovable replicas stop where they are until it is uncordoned, and the others move away.",
  };
  return [
    !cordoned && cordon,
    (cordoned || flapping) && uncordon,
    (!drain || drain.in_place) && away,
    !drain?.in_place && inPlace,
  ].filter(Boolean);
}

function Draining({ node, load, stopped, drain }) {
  const left = drain.in_place ? load - stopped : load;
  const kind = `${drain.force ? "forced " : ""}drain${drain.in_place ? " in place" : ""}`;
  if (!left) {
    const rest = stopped > 0 && ` Uncordon it to start the ${number(stopped)} stopped here.`;
    return html`<${Notice} tone="good">The ${kind} is done.${rest}<//>`;
  }
  return html`<${Notice} tone="warn">
    The ${kind} has ${counted(left, "replica")} to go.${" "}
    <a href=${address("risks", { q: node })}>See its risks</a>
  <//>`;
}

export const Maintenance = ({ node, session, onChange }) => html`
  <section class="stack" aria-label="Maintenance">
    ${node.drain && html`<${Draining} ...${node} />`}
    ${node.flapping && html`<${Notice} tone="warn">It keeps going offline, so it takes no replicas until it has been steady or is uncordoned.<//>`}
    <${Commands} offers=${offersFor(node)} state=${[node.cordoned, node.drain]} to="cordon or drain"
      session=${session} onDone=${onChange} />
  </section>`;
