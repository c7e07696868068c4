// One expression of a rule.

import { resourceIn, shownValue } from "../lib/expressions.js";
import { html } from "../lib/html.js";
import { lacksUnit } from "../lib/quantity.js";
import { OPERATORS, takesValues, valuesOf } from "./rule.js";

const FIELDS = ["node", "capacity.cpu", "capacity.memory", "capacity.disk", "disk_free"];
const MOST_SUGGESTED = 50;

export const Suggestions = ({ id, values }) => html`
  <datalist id=${id}>
    ${[...new Set(values)]
      .sort()
      .slice(0, MOST_SUGGESTED)
      .map((value) => html`<option value=${value} />`)}
  </datalist>`;

export function Row({ row, index, isForNodes, sample, onChange, onRemove }) {
  const isField = isForNodes && row.source === "field";
  const bound = (name) => ({
    value: row[name],
    onInput: (event) => onChange({ [name]: event.target.value }),
  });
  const known = sample.filter((labels) => !isField && Object.hasOwn(labels, row.name));
  const resource = isField && takesValues(row.op) && resourceIn(row.name.trim());
  const doubt = valuesOf(row)
    .map((value) => lacksUnit(resource, value))
    .find(Boolean);
  return html`
    <div class="expression" role="group" aria-label="Expression ${index + 1}">
      ${
        isForNodes &&
        html`<select aria-label="Source" ...${bound("source")}>
          <option value="key">Label</option><option value="field">Field</option>
        </select>`
      }
      <input aria-label=${isField ? "Field path" : "Label"} list="names-${row.id}" maxlength="253"
        placeholder=${isField ? "such as facts.cpu.arch" : "label"} ...${bound("name")} />
      <${Suggestions} id="names-${row.id}" values=${isField ? FIELDS : sample.flatMap(Object.keys)} />
      <select aria-label="Operator" ...${bound("op")}>
        ${OPERATORS.map((op) => html`<option>${op}</option>`)}
      </select>
      <${Values} row=${row} onChange=${onChange} />
      <${Suggestions} id="values-${row.id}" values=${known.map((labels) => shownValue(labels[row.name]))} />
      <button type="button" class="quiet" aria-label="Remove this expression" disabled=${!onRemove}
        onClick=${onRemove || undefined}>×</button>
      ${doubt && html`<p class="notice warn" role="status">${doubt}</p>`}
    </div>`;
}

function Values({ row, onChange }) {
  const isOff = !takesValues(row.op);
  const without = (value) => onChange({ values: row.values.filter((each) => each !== value) });
  function onKeyDown(event) {
    const typed = event.target.value;
    if (event.key === "Enter" && typed && !event.isComposing) {
      event.preventDefault();
      onChange({ values: valuesOf({ ...row, typed }), typed: "" });
    } else if (event.key === "Backspace" && !typed) {
      without(row.values.at(-1));
    }
  }
  function onInput({ target: { value: typed } }) {
    const isQuoting = typed.replace(/\\./g, "").split('"').length % 2 === 0;
    if (isQuoting || !typed.endsWith(",")) onChange({ typed });
    else onChange({ values: valuesOf({ ...row, typed }), typed: "" });
  }
  const chip = (value) => html`
    <span class="chip">
      ${shownValue(value)}<button type="button" aria-label="Remove ${value}" onClick=${() => without(value)}>×</button>
    </span>`;
  return html`
    <div class="values ${isOff ? "off" : ""}">
      ${isOff ? [] : row.values.map(chip)}
      <input aria-label="Values" list="values-${row.id}" maxlength="253" disabled=${isOff}
        placeholder=${isOff ? "takes no values" : row.values.length ? "" : "values, with commas"}
        value=${isOff ? "" : row.typed} onKeyDown=${onKeyDown}
        onInput=${onInput} />
    </div>`;
}
