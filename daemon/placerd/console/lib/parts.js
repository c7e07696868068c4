// Small pieces that several views share.

import { describeMatch } from "./expressions.js";
import { amount, number, sentence } from "./format.js";
import { html, useLayoutEffect, useRef } from "./html.js";
import { matchIn } from "./params.js";
import { exactSize, isInBytes } from "./quantity.js";
import { address, amend, go, here } from "./route.js";

const TONES = {
  placed: "good",
  rejected: "bad",
  invalid: "bad",
  waiting: "warn",
  critical: "bad",
  warn: "warn",
  info: "accent",
  rolling: "accent",
  paused: "warn",
  halted: "bad",
  started: "good",
  unhealthy: "bad",
  failed: "bad",
  stopped: "warn",
  spent: "warn",
  exceeded: "bad",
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

export const Failure = ({ error, children }) =>
  error && html`<${Notice} tone="bad">${sentence(error.message)} ${children}<//>`;

export const Stats = ({ items }) => html`
  <dl class="stats">
    ${items.map(
      ([label, value, tone]) => html`
        <div class=${(value && tone) || ""}>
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
  // Rounding must not make what is needed look like what is there.
  const looksEnough = shortfall > 0 && amount(name, need) === amount(name, need - shortfall);
  const needed = looksEnough && isInBytes(name) ? exactSize(need) : amount(name, need);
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
        ${need > 0 && `, needs ${needed}`}
        ${shortfall > 0 && html`, <em>${amount(name, shortfall)} short</em>`}
      </span>
      <${Bar} pieces=${pieces} />
    </div>`;
}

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
    onInput=${(event) => amend({ q: event.target.value, page: null })} />`;

export const MatchNotice = ({ what, params }) =>
  params.match &&
  html`
    <${Notice}>
      Only ${what} where <code>${describeMatch(matchIn(params))}</code>.${" "}
      <a href=${here({ match: null, page: null })}>Show all</a>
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
