import { ask } from "../lib/api.js";
import { html, useLayoutEffect, useRef } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Matching } from "./matching.js";
import { Row, Suggestions } from "./row.js";
import { COMBINING, KINDS, newRow } from "./rule.js";

const SAMPLE = { brief: true, limit: 200 };
const INTRODUCTIONS = {
  node: "Run on nodes for which all of these hold:",
  workload: "Run near workloads for which all of these hold:",
  "workload-anti": "Keep away from workloads for which all of these hold:",
};

/** The labels of some nodes or workloads, to suggest keys and values from. */
function useSample(what) {
  const load = async (signal) => (await ask(`query.${what}`, SAMPLE, signal))[what];
  return (useLoad(what, load, { isFinal: true }).data ?? []).map((each) => each.labels);
}

export function RuleFields({ draft, onChange }) {
  const { kind, required, rows } = draft;
  const isForNodes = kind === "node";
  const sample = useSample(isForNodes ? "nodes" : "workloads");
  const first = useRef();
  useLayoutEffect(() => {
    first.current.focus();
  }, []);
  const set = (changes) => onChange((old) => ({ ...old, ...changes }));
  const bound = (name) => ({
    value: draft[name],
    onInput: (event) => set({ [name]: event.target.value }),
  });
  const edit = (row) => (changes) =>
    onChange((old) => ({
      ...old,
      rows: old.rows.map((each) => (each.id === row.id ? { ...each, ...changes } : each)),
    }));
  const remove = (row) => () => set({ rows: rows.filter((each) => each !== row) });
  return html`
    <div class="fields">
      <label class="grow">Type
        <select ref=${first} ...${bound("kind")}>
          ${Object.entries(KINDS).map(([value, text]) => html`<option value=${value}>${text}</option>`)}
        </select>
      </label>
      <label class="grow">Condition
        <select value=${required ? "required" : "preferred"}
          onInput=${(event) => set({ required: event.target.value === "required" })}>
          <option value="preferred">Preferred</option>
          <option value="required">Required</option>
        </select>
      </label>
      ${!required && html`<label>Weight<input type="number" min="1" max="100" required ...${bound("weight")} /></label>`}
      ${
        !isForNodes &&
        html`<label>Topology<input required size="12" list="topologies" ...${bound("topology")} /></label>
          <${Suggestions} id="topologies" values=${["node", "zone", "region", "provider"]} />`
      }
    </div>
    ${!isForNodes && html`<p class="dim">The topology says what near means: the same node, or the same value of a node label such as zone.</p>`}
    <fieldset>
      <legend>${INTRODUCTIONS[kind]}</legend>
      ${rows.map(
        (row, index) => html`
          <${Row} key=${row.id} row=${row} index=${index} isForNodes=${isForNodes} sample=${sample}
            onChange=${edit(row)} onRemove=${rows.length > 1 && remove(row)} />`,
      )}
      <button type="button" onClick=${() => set({ rows: [...rows, newRow()] })}>Add an expression</button>
    </fieldset>
    <${Matching} key=${isForNodes} draft=${draft} />
    <p class="dim">${COMBINING}</p>`;
}
