import { percent } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Badge } from "../lib/parts.js";

const TONES = {
  online: "good",
  offline: "bad",
  cordoned: "warn",
  draining: "warn",
  flapping: "bad",
};

export const stateBadge = (state) => html`<${Badge} tone=${TONES[state]}>${state}<//>`;

export const LEVELS = ["provider", "region", "zone"];

export const isUnlabeled = (node) => LEVELS.every((level) => node.labels[level] === undefined);

const AMISS = {
  offline: (node) => !node.online,
  flapping: (node) => node.flapping,
  cordoned: (node) => node.cordoned,
  draining: (node) => node.draining,
  unverified: (node) => node.unverified,
  unlabeled: isUnlabeled,
};

export const STATES = ["online", ...Object.keys(AMISS)];

/** What is amiss with it. */
export const statesOf = (node) => Object.keys(AMISS).filter((state) => AMISS[state](node));

/** The percentage of a resource that is in use on those of the nodes that are online and report it. */
export function shareInUse(nodes, resource) {
  const known = nodes.filter((node) => node.online && node.allocatable[resource]);
  const sum = (part) => known.reduce((total, node) => total + (node[part][resource] ?? 0), 0);
  return known.length ? percent(sum("used") / sum("allocatable")) : null;
}

/** The share in use of one resource or, with none named, of the fullest. Null is unknown. */
export function fullness(node, resource) {
  const names = resource ? [resource] : Object.keys(node.allocatable);
  const known = names.filter((name) => node.allocatable[name] > 0);
  const shares = known.map((name) => (node.used[name] ?? 0) / node.allocatable[name]);
  return shares.length ? Math.max(...shares) : null;
}
