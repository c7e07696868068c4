// All that a view shows is named in the fragment, as in `#/fleet?node=vm-1`, so it can be shared.

import { useLayoutEffect, useState } from "./html.js";
import { takeTokenFromAddress } from "./token.js";

function current() {
  takeTokenFromAddress();
  const [, view, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash);
  return { view: view || "fleet", params: Object.fromEntries(new URLSearchParams(query)) };
}

export function useRoute() {
  const [route, setRoute] = useState(current);
  useLayoutEffect(() => {
    const follow = () => setRoute(current());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

export function address(view, params = {}) {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== "");
  return `#/${view}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** This address with some parameters changed. Null removes one. */
export function here(changes) {
  const { view, params } = current();
  return address(view, { ...params, ...changes });
}

export const go = (changes) => location.assign(here(changes));

/** Like `go`, but Back skips it. For what is typed. */
export function amend(changes) {
  history.replaceState(null, "", here(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** The expressions in a `match` parameter. The daemon judges what is in them. */
export function matchIn(params) {
  if (!params.match) return undefined;
  try {
    return JSON.parse(params.match);
  } catch {
    throw new Error("the rule in this address is cut short or damaged");
  }
}
