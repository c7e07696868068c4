// An affinity rule as the form holds it (a draft), and as the daemon takes it.

import { itemsIn, storedValue, typedValue, unquoted } from "../lib/expressions.js";

export const KINDS = {
  node: "Node affinity",
  workload: "Workload affinity",
  "workload-anti": "Workload anti-affinity",
};
export const OPERATORS = [
  "In",
  "NotIn",
  "Exists",
  "DoesNotExist",
  "Gt",
  "Gte",
  "Lt",
  "Lte",
  "Like",
  "HasAll",
];
export const COMBINING =
  "Required node rules are alternatives: one must hold. Required workload rules must all hold. " +
  "The weights of the preferred rules that hold add up.";

export const takesValues = (op) => op !== "Exists" && op !== "DoesNotExist";

let lastRow = 0;

/** `typed` is the value that is not a chip yet. It counts all the same. */
export function newRow({ key, field, op = "In", values = [] } = {}) {
  const texts = values.map((value) => typedValue({ field, op }, value));
  const source = field ? "field" : "key";
  return { id: ++lastRow, source, name: field ?? key ?? "", op, values: texts, typed: "" };
}

export const rulesOf = (workload) => workload.spec.affinity ?? [];

export function withDefaults(rule) {
  const { kind = "node", required = false, weight = 1, topology = "node", match = [{}] } = rule;
  return { kind, required, weight: Number(weight.rawJSON ?? weight), topology, match };
}

/** Names a rule by what it says, since its position changes when others come and go. */
export function idOf(rule) {
  const { match, ...rest } = withDefaults(JSON.parse(JSON.stringify(rule)));
  const tests = match.map(({ key, field, op = "In", values = [] }) => [
    key,
    field,
    op,
    values.map(String),
  ]);
  let hash = 0xcbf29ce484222325n; // FNV-1a
  for (const character of JSON.stringify([rest, tests])) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(character.codePointAt(0))) * 0x100000001b3n);
  }
  return hash.toString(36);
}

export function draftOf(rule = {}) {
  const { match, weight, ...rest } = withDefaults(rule);
  return { ...rest, weight: String(weight), rows: match.map((expression) => newRow(expression)) };
}

export const valuesOf = ({ values, typed }) => [
  ...new Set([...values, ...itemsIn(typed).map(unquoted)]),
];

function expressionOf(row, kind) {
  const name = row.name.trim();
  const expression = { [kind === "node" ? row.source : "key"]: name, op: row.op };
  if (!name) return null;
  if (!takesValues(row.op)) return expression;
  const values = valuesOf(row).map((value) => storedValue(expression, value));
  return values.length ? { ...expression, values } : null;
}

/** The expressions that are complete. */
export const matchOf = ({ rows, kind }) =>
  rows.map((row) => expressionOf(row, kind)).filter(Boolean);

/** Null until every row is complete. */
export function ruleOf(draft) {
  const { kind, required } = draft;
  const match = matchOf(draft);
  if (match.length < draft.rows.length) return null;
  return {
    kind,
    ...(required ? { required } : { weight: Number(draft.weight) }),
    ...(kind !== "node" && { topology: draft.topology.trim() }),
    match,
  };
}

export function requireWhole({ withheld }) {
  if (withheld) {
    throw new Error(
      "its data is withheld, and saving would erase it; this needs its owner's token",
    );
  }
}

/**
 * The request that puts `rule` (null for none) at `index`. It replaces the whole workload, so all
 * the rest is sent back as it came, and only if nobody has changed it since.
 */
export function requestFor(listed, index, rule) {
  requireWhole(listed);
  const { workload, spec, labels, data, owner, priority, changes_only, generation } = listed;
  const affinity = (spec.affinity ?? []).toSpliced(index, 1, ...(rule ? [rule] : []));
  const own = { workload, labels, data, owner, priority, if_generation: generation, explain: 5 };
  return { type: "workload.place", ...spec, affinity, changes_only, ...own };
}
