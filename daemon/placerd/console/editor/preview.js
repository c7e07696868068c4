import { counted } from "../lib/format.js";
import { html, useLayoutEffect, useRef } from "../lib/html.js";
import { Moves, movesIn, Notice } from "../lib/parts.js";
import { Explanation } from "../views/explanation.js";

/** Following a link in this tab would lose the form. */
function inNewTab(event) {
  const link = event.target.closest("a");
  if (link) Object.assign(link, { target: "_blank", rel: "opener" });
}

export function Preview({ answer, workload, rule }) {
  const section = useRef();
  useLayoutEffect(() => {
    section.current.scrollIntoView({ block: "nearest" });
  }, [answer]);
  return html`
    <section class="preview stack" ref=${section} aria-label="Preview" aria-live="polite"
      onClick=${inNewTab}>
      ${
        answer.outcome === "placed"
          ? html`<${Changes} answer=${answer} workload=${workload} rule=${rule} />`
          : html`<h3><em>This cannot be saved</em></h3><${Explanation} decision=${answer} mostNodes=${1} />`
      }
    </section>`;
}

function Changes({ answer, workload, rule }) {
  const held = new Set(workload.placements.map((each) => each.replica));
  const added = answer.placements
    .filter((each) => !held.has(each.replica))
    .map(({ replica, node }) => ({ workload: answer.workload, replica, to: node }));
  const moves = [...movesIn(answer), ...added];
  const reason =
    rule && !rule.required
      ? "A preferred rule steers only replicas that are placed from now on."
      : "Every replica may stay where it is.";
  return html`
    <h3>${moves.length ? `Saving makes ${counted(moves.length, "move")}` : "Saving moves nothing"}</h3>
    ${moves.length ? html`<${Moves} moves=${moves} />` : html`<p class="dim">${reason}</p>`}
    ${answer.missing > 0 && html`<${Notice} tone="warn">${counted(answer.missing, "replica")} would be missing.<//>`}
    ${answer.warnings.slice(0, 10).map((warning) => html`<${Notice} tone="warn">${warning}<//>`)}`;
}
