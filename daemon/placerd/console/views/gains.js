import { number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Bar } from "../lib/parts.js";

/** How many replicas each zone would gain. */
export function Gains({ zones }) {
  const gains = Object.entries(zones);
  const most = Math.max(...Object.values(zones));
  const row = ([zone, count]) => html`
    <li>
      <span>${zone}</span><${Bar} pieces=${[["need", count / most]]} /><span /><b>+${number(count)}</b>
    </li>`;
  return (
    gains.length > 0 &&
    html`<section class="card"><h2>Replicas gained, by zone</h2><ol class="funnel">${gains.map(row)}</ol></section>`
  );
}
