// The token lives as long as the tab, and travels only in the Authorization header.

const KEY = "placerd.token";

export const token = () => sessionStorage.getItem(KEY);
export const forgetToken = () => sessionStorage.removeItem(KEY);

/** Whether it was kept. What a header cannot carry is not a token. */
export function keepToken(text) {
  const isUsable = /^[!-~]+$/.test(text);
  if (isUsable) sessionStorage.setItem(KEY, text);
  return isUsable;
}

/** Take a token from `#token=…`, and leave no trace of it in the address. */
export function takeTokenFromAddress() {
  const given = /^#token=(.*)/.exec(location.hash);
  if (!given) return;
  history.replaceState(null, "", "#/fleet");
  keepToken(given[1]);
}
