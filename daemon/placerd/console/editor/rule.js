// An affinity rule as the form holds it (a draft), and as the daemon takes it.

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
  const texts = values.map((value) => value.rawJSON ?? String(value));
  const source = field ? "field" : "key";
  return { id: ++lastRow, source, name: field ?? key ?? "", op, values: texts, typed: "" };
}

export function draftOf(rule = {}) {
  const { kind = "node", required = false, weight = 1, topology = "node", match = [{}] } = rule;
  const rows = match.map((expression) => newRow(expression));
  return { kind, required, weight: weight.rawJSON ?? String(weight), topology, rows };
}

export const valuesOf = ({ values, typed }) =>
  typed.trim() ? [...new Set([...values, typed.trim()])] : values;

function expressionOf(row, kind) {
  const name = row.name.trim();
  const values = takesValues(row.op) ? valuesOf(row) : undefined;
  if (!name || values?.length === 0) return null;
  return { [kind === "node" ? row.source : "key"]: name, op: row.op, values };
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

/**
 * The request that puts `rule` (null for none) at `index`. It replaces the whole workload, so all
 * the rest is sent back as it came, and only if nobody has changed it since.
 */
export function requestFor({ workload, spec, labels, data, priority, generation }, index, rule) {
  const affinity = (spec.affinity ?? []).toSpliced(index, 1, ...(rule ? [rule] : []));
  const own = { workload, labels, data, priority, if_generation: generation, explain: 5 };
  return { type: "workload.place", ...spec, affinity, ...own };
}

/** Where `rule` stands in a newer version of its workload: at the end, if it is not there. */
export function placeOf(rule, { spec: { affinity = [] } }) {
  const index = affinity.findIndex((each) => JSON.stringify(each) === JSON.stringify(rule));
  return index < 0 ? affinity.length : index;
}
