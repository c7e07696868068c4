// A state or a `key=value` must hold exactly. Any other word may be a part of a name or label.

import { STATES, statesOf } from "./node-state.js";

const TERM = /(?:"[^"]*"?|[^\s"])+/g;

export const zoneTerm = (zone) => (/\s/.test(zone) ? `zone="${zone}"` : `zone=${zone}`);

/** What a search looks at. It is made once for each answer, and not for each key pressed. */
export function searchable(node) {
  const pairs = [
    ...Object.entries(node.labels).map(([key, value]) => `${key}=${value}`),
    ...node.pools.map((pool) => `pool=${pool}`),
    ...(node.zone === null ? [] : [`zone=${node.zone}`]),
  ].map((pair) => pair.toLowerCase());
  const states = node.online ? ["online", ...statesOf(node)] : statesOf(node);
  const name = node.node.toLowerCase();
  return { name, pairs, states, text: [name, ...pairs, ...states].join(" ") };
}

function testOf(term) {
  if (STATES.includes(term)) return ({ states }) => states.includes(term);
  if (!term.includes("=")) return ({ text }) => text.includes(term);
  if (!/[=*]$/.test(term)) return ({ name, pairs }) => name === term || pairs.includes(term);
  const start = term.replace(/\*$/, "");
  return ({ pairs }) => pairs.some((pair) => pair.startsWith(start));
}

export function searchFor(text = "") {
  const terms = text.toLowerCase().match(TERM) ?? [];
  const tests = terms.map((term) => testOf(term.replaceAll('"', "")));
  return (node) => tests.every((test) => test(node));
}
