// Small pieces that several views share.

import { amount, describeMatch, number, sentence } from "./format.js";
import { html, useLayoutEffect, useRef, useState } from "./html.js";
import { address, amend, go, here, matchIn } from "./route.js";

const TONES = {
  placed: "good",
  rejected: "bad",
  invalid: "bad",
  waiting: "warn",
  critical: "bad",
  warn: "warn",
  info: "accent",
};

export const Badge = ({ tone, children }) =>
  html`<span class="badge ${tone ?? TONES[children] ?? ""}">${children}</span>`;

export const NodeLink = ({ name }) => html`<a href=${address("fleet", { node: name })}>${name}</a>`;

export const WorkloadLink = ({ name }) =>
  html`<a href=${address("workloads", { name })}>${name}</a>`;

export const Labels = ({ labels }) => html`
  <span class="chips">
    ${Object.entries(labels).map(([key, value]) => html`<span class="chip">${key}=${value}</span>`)}
  </span>`;

export const Empty = ({ title, children }) =>
  html`<div class="empty"><strong>${title}</strong><p>${children}</p></div>`;

export const Notice = ({ tone = "", children }) =>
  html`<div class="notice ${tone}" role=${tone === "bad" ? "alert" : "status"}>${children}</div>`;

export const Failure = ({ error }) =>
  error && html`<${Notice} tone="bad">${sentence(error.message)}<//>`;

/** Shows what `useLoad` brought. The page's own banner already tells of a lost connection. */
export function Loaded({ from: { data, error }, children }) {
  if (!data) return error ? html`<${Failure} error=${error} />` : html`<p class="dim">Loading…</p>`;
  return html`${error?.status !== 0 && html`<${Failure} error=${error} />`}${children(data)}`;
}

export const Stats = ({ items }) => html`
  <dl class="stats">
    ${items.map(
      ([label, value, tone]) => html`
        <div class=${value && tone}>
          <dt>${label}</dt><dd>${typeof value === "number" ? number(value) : value}</dd>
        </div>`,
    )}
  </dl>`;

export const Facts = ({ items }) => html`
  <dl class="facts">
    ${items.map(([label, value]) => value && html`<dt>${label}</dt><dd>${value}</dd>`)}
  </dl>`;

/** A bar made of `[class, share]` pieces. */
export const Bar = ({ pieces }) => html`
  <span class="bar" aria-hidden="true">
    ${pieces.map(
      ([kind, share]) =>
        share > 0 && html`<i class=${kind} style=${{ width: `${Math.min(1, share) * 100}%` }} />`,
    )}
  </span>`;

/** One resource of a node: what is in use and, if given, what a replica would add. */
export function Resource({ name, allocatable, used, need = 0, shortfall = 0 }) {
  if (allocatable == null) {
    return html`<div class="resource"><b>${name}</b><span class="dim">not reported</span></div>`;
  }
  const whole = Math.max(allocatable, used + need) || 1;
  const pieces = [
    [used > allocatable ? "short" : "used", used / whole],
    ["need", Math.max(0, need - shortfall) / whole],
    ["short", shortfall / whole],
  ];
  return html`
    <div class="resource">
      <b>${name}</b>
      <span class="dim">
        ${amount(name, used)} of ${amount(name, allocatable)} used
        ${need > 0 && `, needs ${amount(name, need)}`}
        ${shortfall > 0 && html`, <em>${amount(name, shortfall)} short</em>`}
      </span>
      <${Bar} pieces=${pieces} />
    </div>`;
}

/** A table that grows a page at a time. `row` gives the cells of one item. */
export function Table({ heads, items, row, page = 50 }) {
  const [shown, setShown] = useState(page);
  const cells = (item) => row(item).map((cell) => html`<td>${cell}</td>`);
  return html`
    <table>
      <thead><tr>${heads.map((head) => html`<th scope="col">${head}</th>`)}</tr></thead>
      <tbody>${items.slice(0, shown).map((item) => html`<tr>${cells(item)}</tr>`)}</tbody>
    </table>
    ${
      items.length > shown &&
      html`<button type="button" class="quiet" onClick=${() => setShown(shown * 4)}>
        Show more (${number(items.length - shown)} left)
      </button>`
    }`;
}

export const Moves = ({ moves }) => html`
  <${Table} heads=${["Replica", "From", "To"]} items=${moves} page=${10} row=${(move) => [
    `${move.workload ?? ""}/${move.replica}`,
    move.from ? html`<${NodeLink} name=${move.from} />` : "new",
    move.to ? html`<${NodeLink} name=${move.to} />` : "removed",
  ]} />`;

/** The moves and removals of a decision, a preview or an ack, as `Moves` takes them. */
export const movesIn = ({ workload, moves = [], removed = [] }) =>
  [...moves, ...removed.map(({ node, ...rest }) => ({ ...rest, from: node }))].map((move) => ({
    workload,
    ...move,
  }));

/** A choice among few, kept in the address. */
export const Switch = ({ label, param, value, options }) => html`
  <nav class="switch" aria-label=${label}>
    ${options.map(
      ([each, text]) => html`
        <a href=${here({ [param]: each })} aria-current=${each === (value ?? null)}>${text}</a>`,
    )}
  </nav>`;

export const Search = ({ label, value }) => html`
  <input type="search" aria-label=${label} placeholder=${label} value=${value ?? ""} maxlength="253"
    onInput=${(event) => amend({ q: event.target.value })} />`;

export const MatchNotice = ({ what, params }) =>
  params.match &&
  html`
    <${Notice}>
      Only ${what} where <code>${describeMatch(matchIn(params))}</code>.${" "}
      <a href=${here({ match: null })}>Show all</a>
    <//>`;

/** The detail beside a list, open while `param` is in the address. It borrows the focus. */
export function Panel({ title, param, children }) {
  const panel = useRef();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    panel.current.focus();
    return () => opener?.focus({ preventScroll: true });
  }, []);
  const closeOnEscape = (event) => event.key === "Escape" && go({ [param]: null });
  return html`
    <aside class="card panel" ref=${panel} tabindex="-1" aria-label="Detail" onKeyDown=${closeOnEscape}>
      <header>
        <h2>${title}</h2>
        <a class="button quiet" href=${here({ [param]: null })} aria-label="Close">×</a>
      </header>
      ${children}
    </aside>`;
}

export function Dialog({ title, onClose, children }) {
  const dialog = useRef();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current.showModal();
    return () => setTimeout(() => opener?.focus());
  }, []);
  return html`
    <dialog class="card" ref=${dialog} aria-label=${title} onClose=${onClose}>
      <h2>${title}</h2>
      ${children}
    </dialog>`;
}

/** A form's `onSubmit`, which stays on the page. */
export const submitting = (act) => (event) => {
  event.preventDefault();
  act(Object.fromEntries(new FormData(event.target)));
};
