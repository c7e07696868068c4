// All that a view shows is named in the fragment, as in `#/fleet?node=vm-1`, so it can be shared.

import { useLayoutEffect, useState } from "./html.js";
import { takeTokenFromAddress } from "./token.js";

function current() {
  takeTokenFromAddress();
  const [, view, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash);
  const given = [...new URLSearchParams(query)].filter(([, value]) => value !== "");
  return { view: view || "fleet", params: Object.fromEntries(given) };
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
