// The token lives as long as the tab, and travels only in the Authorization header.

const KEY = "placerd.token";
const LAST_LOCK = "placerd.lock"; // shared by all tabs; each also notes the one before its token

const lastLock = (storage) => storage.getItem(LAST_LOCK) ?? "";

export const forgetToken = () => sessionStorage.removeItem(KEY);

export function token() {
  if (lastLock(sessionStorage) !== lastLock(localStorage)) forgetToken();
  return sessionStorage.getItem(KEY);
}

/** Takes the token from every tab, even from one that is asleep. */
export function lockAllTabs() {
  localStorage.setItem(LAST_LOCK, crypto.getRandomValues(new Uint32Array(2)).join());
  forgetToken();
}

/** Whether it was kept. What a header cannot carry is not a token. */
export function keepToken(text) {
  if (!/^[!-~]+$/.test(text)) return false;
  sessionStorage.setItem(LAST_LOCK, lastLock(localStorage));
  sessionStorage.setItem(KEY, text);
  return true;
}

/** Take a token from `#token=…`, and leave no trace of it in the address. */
export function takeTokenFromAddress() {
  const given = /^#token=(.*)/.exec(location.hash);
  if (!given) return;
  history.replaceState(null, "", "#/fleet");
  keepToken(given[1]);
}
