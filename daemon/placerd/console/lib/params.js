// An address is typed, pasted and cut short, so it is checked before a view sees it.

const oneOf = (...choices) => [(text) => choices.includes(text), `one of ${choices.join(", ")}`];
const digits = (most) => [
  (text) => new RegExp(`^[1-9]\\d{0,${most - 1}}$`).test(text),
  `a whole number above 0, of up to ${most} digits`,
];

const isText = (value) => value === undefined || typeof value === "string";
const isExpression = ({ key, field, op, values = [] }) =>
  [key, field, op].every(isText) && Boolean(key ?? field) && values.every(isText);

function isMatch(text) {
  try {
    const match = JSON.parse(text);
    return match.length > 0 && match.every(isExpression);
  } catch {
    return false;
  }
}

const CHECKS = {
  ask: oneOf("fit"),
  by: oneOf("cpu", "memory", "disk", "gpu"),
  count: digits(5),
  lose: oneOf("zone", "region", "provider", "node"),
  match: [isMatch, "a list of expressions"],
  outcome: oneOf("rejected"),
  page: digits(6),
  seq: digits(18),
};

/** The first parameter that cannot be used, and what it should be. */
export function faultIn(params) {
  for (const [name, [isGood, wanted]] of Object.entries(CHECKS)) {
    if (name in params && !isGood(params[name])) return { name, wanted };
  }
}

/** The expressions in a `match` parameter. The daemon judges what is in them. */
export const matchIn = (params) => params.match && JSON.parse(params.match);
