// Quantities as people type them. The daemon reads needs itself, but compares `In` as text.

const QUANTITY = /^\s*(\d+\.?\d*|\.\d+)\s*(?:(m)|([kKMgGtTpP]|m(?=[iIbB]))([iI])?[bB]?|[bB])?\s*$/;
const PREFIXES = " KMGTP";
const MEBIBYTE = 2 ** 20;

export const isInBytes = (resource) => resource === "memory" || resource === "disk";

/** The number of cores, bytes or units. Null for what is no quantity. */
export function plainAmount(resource, text) {
  const [, digits, milli, prefix = " ", binary] = QUANTITY.exec(text) ?? [];
  if (!digits || (milli && isInBytes(resource))) return null;
  const power = milli ? -1 : PREFIXES.indexOf(prefix.toUpperCase());
  const value = binary ? digits * 1024 ** power : Number(`${digits}e${3 * power}`);
  return isInBytes(resource) ? Math.ceil(value) : value;
}

/** Bytes in the largest unit that needs no rounding. */
export function exactSize(bytes) {
  for (let power = PREFIXES.length - 1; bytes > 0 && power > 0; power--) {
    if (bytes % 1024 ** power === 0) return `${bytes / 1024 ** power}${PREFIXES[power]}i`;
    if (bytes % 1000 ** power === 0) return `${bytes / 1000 ** power}${PREFIXES[power]}`;
  }
  return `${bytes}B`;
}

/** What to say of a size that is typed without a unit, and too small to be meant as bytes. */
export function lacksUnit(resource, text) {
  const bare = text.trim();
  if (!(isInBytes(resource) && /^[\d.]+$/.test(bare) && bare > 0 && bare < MEBIBYTE)) return null;
  return `${bare} for ${resource} means ${bare} bytes. Did you mean ${bare}Mi? If not, write ${bare}B.`;
}
