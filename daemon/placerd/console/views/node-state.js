import { html } from "../lib/html.js";
import { Badge } from "../lib/parts.js";

const TONES = { online: "good", offline: "bad", cordoned: "warn", draining: "warn" };

export const stateBadge = (state) => html`<${Badge} tone=${TONES[state]}>${state}<//>`;

export const LEVELS = ["provider", "region", "zone"];

export const isUnlabeled = (node) => LEVELS.every((level) => node.labels[level] === undefined);

export const statesOf = (node) =>
  [
    !node.online && "offline",
    node.cordoned && "cordoned",
    node.draining && "draining",
    node.unverified && "unverified",
    isUnlabeled(node) && "unlabeled",
  ].filter(Boolean);

/** The share in use of one resource or, with none named, of the fullest. Null is unknown. */
export function fullness(node, resource) {
  const names = resource ? [resource] : Object.keys(node.allocatable);
  const known = names.filter((name) => node.allocatable[name] > 0);
  const shares = known.map((name) => (node.used[name] ?? 0) / node.allocatable[name]);
  return shares.length ? Math.max(...shares) : null;
}
