// Turns the form of "More must fit" into a simulation.

import { ask, exactWorkload } from "../lib/api.js";
import { itemsIn } from "../lib/expressions.js";
import { lacksUnit, plainAmount } from "../lib/quantity.js";

export const RESOURCES = ["cpu", "memory", "disk", "gpu"];

/** The resources that are filled in, each with its text. */
export const needsIn = (asked) =>
  RESOURCES.map((name) => [name, asked[name].trim()]).filter(([, text]) => text);

function selectorIn(text) {
  const pairs = itemsIn(text).map((item) => {
    const [, key, value] = /^([^=]+?)\s*=\s*([^=]*)$/.exec(item) ?? [];
    if (!key) throw new Error(`a selector is labels such as disk=ssd, zone=a, and not "${item}"`);
    return [key, value];
  });
  const selector = Object.fromEntries(pairs);
  const clash = pairs.find(([key, value]) => selector[key] !== value);
  if (clash) throw new Error(`the selector gives ${clash[0]} two values`);
  return selector;
}

/** A count of its own replaces all that the workload says of counts. */
function countsIn(text) {
  if (!text) return {};
  const replicas = /^\d+$/.test(text) ? Number(text) : text;
  return { replicas, min_replicas: null, per_node: null, all_pools: null, rollout: null };
}

export async function simulate(asked, signal) {
  const given = needsIn(asked);
  const doubt = given.map(([name, text]) => lacksUnit(name, text)).find(Boolean);
  if (doubt) throw new Error(doubt);
  const { spec, labels } = asked.like ? await exactWorkload(asked.like, signal) : { spec: {} };
  const needs = { ...spec.needs, ...Object.fromEntries(given) };
  const roles = spec.roles ?? [];
  if (roles.length && (given.length || asked.replicas.trim())) {
    throw new Error("its roles give its replicas and their needs, so leave those empty");
  }
  const isFree = [{ needs, gpu: spec.gpu }, ...roles]
    .flatMap((each) => [...Object.entries(each.needs ?? {}), ["memory", each.gpu?.memory]])
    .every(([name, need]) => plainAmount(name, need?.rawJSON ?? String(need ?? 0)) === 0);
  if (isFree && !asked.like) throw new Error("name a workload, or say what each replica needs");
  const copy = {
    ...spec,
    ...countsIn(asked.replicas.trim()),
    ...{
      labels,
      needs: roles.length ? null : needs,
      selector: { ...spec.selector, ...selectorIn(asked.selector) },
    },
    // A pin is honoured whatever the room, so pinned copies would always fit.
    ...{ pin: null, target: null },
  };
  if (copy.replicas === 0) throw new Error("a copy would have no replicas; say how many it has");
  const answer = await ask("query.simulate", { ...copy, count: Number(asked.count) }, signal);
  return { ...answer, isFree };
}
