// biome-ignore lint/correctness/noUnresolvedImports: Biome does not see its minified export.
import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export * from "../vendor/hooks.js";
export { createContext, render } from "../vendor/preact.js";

/** Makes elements, never markup: whatever is put into a template stays text. */
export const html = htm.bind(h);
