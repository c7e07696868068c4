// A workload's revisions: how far a rollout has come, and the ways on and back.

import { amounts, counted, number, sentence } from "../lib/format.js";
import { html } from "../lib/html.js";
import { WholeTable } from "../lib/lists.js";
import { Badge, Bar, Notice } from "../lib/parts.js";
import { Commands } from "./commands.js";

export const isAvailable = (placement) => placement.state === "started" && !placement.stopped;

export const RolloutBadge = ({ rollout }) =>
  rollout &&
  html`<span class="chips">
    <${Badge}>${rollout.state}<//>
    <span class="dim">${number(rollout.updated)} of ${number(rollout.replicas)} updated</span>
  </span>`;

function offersFor({ workload, revision, rollout, reverts_to }) {
  const promote = {
    label: "Promote",
    event: { type: "workload.promote", workload },
    title: `The promotion of ${workload}`,
    does: `The other replicas get revision ${revision} as fast as the budget allows, and any that failed on it start again.`,
    done: `Promoted revision ${revision} of ${workload}.`,
  };
  const revert = {
    label: "Revert",
    event: { type: "workload.revert", workload },
    title: `The revert of ${workload}`,
    does: `The spec of revision ${reverts_to} comes back, with no canary. Replicas that never left it keep running.`,
    done: `Reverting ${workload} to revision ${reverts_to}.`,
  };
  return [rollout && rollout.state !== "rolling" && promote, reverts_to && revert].filter(Boolean);
}

export function Rollout({ workload, session, onChange }) {
  const { revision, rollout, reverts_to } = workload;
  const offers = offersFor(workload);
  if (!(rollout || offers.length)) return null;
  return html`
    <section class="card" aria-label="Rollout">
      <h2>Rollout</h2>
      ${rollout ? html`<${Progress} ...${workload} />` : html`<p>All replicas have revision ${revision}.</p>`}
      ${
        offers.length > 0 &&
        html`<${Commands} offers=${offers} state=${[revision, rollout?.state, reverts_to]}
          to=${offers.map((each) => each.label.toLowerCase()).join(" or ")}
          session=${session} onDone=${onChange} />`
      }
    </section>`;
}

function Progress({ rollout, revision, revisions = {}, needs, placements }) {
  const { state, updated, replicas, why } = rollout;
  const on = (which) => placements.filter((each) => each.revision === Number(which));
  const started = Math.min(updated, on(revision).filter(isAvailable).length);
  const pieces = [
    ["chosen", started / replicas],
    [state === "halted" ? "short" : "need", (updated - started) / replicas],
  ];
  const row = ([which, content]) => [
    Number(which) === revision ? html`<b>${which}</b>` : which,
    counted(on(which).length, "replica"),
    number(on(which).filter(isAvailable).length),
    amounts(content.needs ?? {}),
  ];
  const all = Object.entries({ ...revisions, [revision]: { needs } }).reverse();
  return html`
    <${RolloutBadge} rollout=${rollout} />
    <${Bar} pieces=${pieces} />
    ${why && html`<${Notice} tone="bad">${sentence(why)}<//>`}
    ${state === "paused" && html`<p class="dim">The canary is out. The rest wait until it is promoted.</p>`}
    <${WholeTable} heads=${["Revision", "Held by", "Started", "Each needs"]} items=${all} row=${row} />`;
}
