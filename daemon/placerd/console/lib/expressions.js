// The values of expressions, as they are typed, stored and shown.

import { exactSize, isInBytes, plainAmount } from "./quantity.js";

const ITEM = /\s*("(?:[^"\\]|\\.)*"?\s*(?=,|$)|[^,]*)(?:,|$)/gy;
const COMPARES_TEXT = ["In", "NotIn", "HasAll"];

/** Quoted wherever it could be taken for several values, or for another one. */
export const shownValue = (value) =>
  /^$|^\s|\s$|[,"()]/.test(value) ? JSON.stringify(value) : value;

/** The parts of a text between its commas. A comma within double quotes parts nothing. */
export const itemsIn = (text) =>
  [...text.matchAll(ITEM)].map(([, item]) => item.trim()).filter(Boolean);

export function unquoted(item) {
  try {
    return item.startsWith('"') ? JSON.parse(item) : item;
  } catch {
    return item;
  }
}

/** The resource whose amount a heartbeat's field holds, if any. */
export const resourceIn = (field = "") =>
  field === "disk_free" ? "disk" : /^capacity\.(.+)/.exec(field)?.[1];

const comparesAmountAsText = ({ field, op = "In" }) =>
  resourceIn(field) && COMPARES_TEXT.includes(op);

/** `In` compares text, so `64Gi` must be sent as the plain number that a node would have. */
export function storedValue(expression, typed) {
  if (!comparesAmountAsText(expression)) return typed;
  return String(plainAmount(resourceIn(expression.field), typed) ?? typed);
}

/** The other way round. */
export function typedValue(expression, stored) {
  const text = stored.rawJSON ?? String(stored);
  const isSize = comparesAmountAsText(expression) && isInBytes(resourceIn(expression.field));
  return isSize && /^[1-9]\d*$/.test(text) ? exactSize(Number(text)) : text;
}

function describeValue(expression, value) {
  const text = value.rawJSON ?? String(value);
  if (storedValue(expression, text) === text) return shownValue(typedValue(expression, value));
  return `the text ${JSON.stringify(text)}, which no amount equals`;
}

export function describeMatch(match) {
  function describe(expression) {
    const { key, field, op, values } = expression;
    const shown = values?.map((value) => describeValue(expression, value ?? "null"));
    return `${key ?? field} ${op ?? "In"}${shown?.length ? ` (${shown.join(", ")})` : ""}`;
  }
  return match.map(describe).join(" and ");
}
