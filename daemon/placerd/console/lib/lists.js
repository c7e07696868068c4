// Long lists. None stops short without saying so.

import { ask } from "./api.js";
import { counted, number } from "./format.js";
import { html, useState } from "./html.js";
import { useLoad } from "./load.js";
import { amend } from "./route.js";

/** The first of the items, and a button that shows more of them. */
export function useFirst(items, count) {
  const [shown, setShown] = useState(count);
  const more =
    items.length > shown &&
    html`<button type="button" class="quiet" onClick=${() => setShown(shown * 4)}>
      Show more (${number(items.length - shown)} left)
    </button>`;
  return [items.slice(0, shown), more];
}

export function Some({ items, count, each }) {
  const [first, more] = useFirst(items, count);
  return html`${first.map(each)}${more}`;
}

/** `row` gives the cells of one item. */
export function WholeTable({ heads, items, row }) {
  const cells = (item) => row(item).map((cell) => html`<td>${cell}</td>`);
  return html`
    <table>
      <thead><tr>${heads.map((head) => html`<th scope="col">${head}</th>`)}</tr></thead>
      <tbody>${items.map((item) => html`<tr>${cells(item)}</tr>`)}</tbody>
    </table>`;
}

export function Table({ items, page = 50, ...table }) {
  const [first, more] = useFirst(items, page);
  return html`<${WholeTable} items=${first} ...${table} />${more}`;
}

/**
 * One page of a listing. Its number is in the address if `params` are given. The data has a
 * `paging` for `Pager`.
 */
export function usePage(type, question, { size, params, ...options }) {
  const [ownPage, setOwnPage] = useState(1);
  const page = params ? Number(params.page ?? 1) : ownPage;
  const turnTo = params ? (next) => amend({ page: next > 1 ? next : null }) : setOwnPage;
  const asked = { ...question, limit: size, offset: (page - 1) * size };
  const load = async (signal) => ({
    ...(await ask(type, asked, signal)),
    paging: { page, size, turnTo },
  });
  return useLoad(asked, load, { keepsOld: true, ...options });
}

export function Pager({ page, size, turnTo, total, noun }) {
  const last = Math.max(1, Math.ceil(total / size));
  if (page === 1 && last === 1) return null;
  const part = `${number((page - 1) * size + 1)}–${number(Math.min(total, page * size))}`;
  // A button that is disabled outright would drop the keyboard's focus.
  const turn = (text, next, isOff) => html`
    <button type="button" aria-disabled=${isOff} onClick=${() => isOff || turnTo(next)}>${text}</button>`;
  return html`
    <nav class="pager" aria-label="Pages of ${noun}s">
      <span class="dim">${page > last ? "Past the end" : part} of ${counted(total, noun)}</span>
      ${turn("Previous", Math.min(last, page - 1), page === 1)}
      ${turn("Next", page + 1, page >= last)}
    </nav>`;
}
