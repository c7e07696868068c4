import { isInBytes } from "./quantity.js";
import { onDaemonClock } from "./time.js";

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const NUMBERS = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const TIMES = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export const number = (value) => NUMBERS.format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
export const clock = (time) => TIMES.format(new Date(time));
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const words = (name) => name.replaceAll("_", " ");
/** Who asked for something and why, as far as they said. */
export const signature = ({ actor, reason }) => [actor, reason].filter(Boolean).join(": ");
export const byName = new Intl.Collator("en", { numeric: true }).compare;

export function amount(resource, value) {
  if (!isInBytes(resource)) return number(value);
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, Math.abs(value))) / 10));
  return `${number(Math.round((value / 1024 ** power) * 10) / 10)} ${BYTE_UNITS[power]}`;
}

export function amounts(needs) {
  const each = Object.entries(needs).map(([name, value]) => `${amount(name, value)} ${name}`);
  return each.join(" · ") || "nothing";
}

export function span(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  if (seconds < 90) return `${seconds} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800
    ? `${Math.round(seconds / 3600)} h`
    : `${Math.round(seconds / 86_400)} days`;
}

/** Of one of the daemon's times. */
export const ago = (time, now = onDaemonClock()) => `${span(now - new Date(time))} ago`;

/** `[name, items]` pairs, by name, with the items that have no name last. */
export function grouped(items, nameOf) {
  const groups = [...Map.groupBy(items, (item) => nameOf(item) ?? null)];
  return groups.sort(([a], [b]) => (a === null) - (b === null) || byName(a, b));
}
