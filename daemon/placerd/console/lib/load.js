import { createContext, useContext, useEffect, useMemo, useRef, useState } from "./html.js";

const REST_PER_WORK = 10;
const MOST_SLOWDOWN = 5;
const RETRY_MS = 2000;
const MOST_TRIES = 3;
const ONCE_LASTS_MS = 60_000;

/** `{trouble, isCutOff}`. It is a new object whenever that changes, and all is loaded again. */
export const Connection = createContext({});

/**
 * Runs `load(signal)` whenever the JSON of `key` changes, and not at all while that is null.
 *
 * - `everyMs`, a number or a function of the data, repeats it while the tab is visible.
 * - `delayMs` waits for typing to pause, and `keepsOld` gives the last key's data meanwhile.
 * - `isFinal` data cannot go out of date, so it is loaded until it is there, and never again.
 * - A change of `again` loads the same key anew.
 *
 * The data came `at` a time, and is to be replaced by `dueAt`. Show it with `Loaded`.
 */
export function useLoad(key, load, { everyMs, delayMs = 0, keepsOld, isFinal, again } = {}) {
  const connection = useContext(Connection);
  const [state, setState] = useState({});
  const [round, setRound] = useState(0);
  const hasRun = useRef(false);
  const id = JSON.stringify(key);
  const isOwn = state.id === id;
  const isSettled = Boolean(isFinal && isOwn && state.data);
  const attempt = useMemo(() => ({ since: Date.now() }), [id, round, connection, again]);

  useEffect(() => {
    if (key === null || isSettled || connection.isCutOff) return;
    const stop = new AbortController();
    const report = (news) =>
      setState((old) => ({
        ...(old.id === id && old),
        ...(news.data && { connection }),
        ...{ id, attempt, error: undefined, ...news },
      }));
    repeat(load, everyMs, hasRun.current ? delayMs : 0, stop.signal, report);
    hasRun.current = true;
    return () => stop.abort();
  }, [attempt, isSettled]);

  const reload = () => setRound((count) => count + 1);
  if (key === null) return { reload };
  const { data, at, dueAt, error } = isOwn || keepsOld ? state : {};
  const isBusy = !isSettled && state.attempt !== attempt;
  return {
    data,
    at,
    dueAt,
    error: isOwn ? error : undefined,
    busySince: isBusy && !connection.isCutOff ? attempt.since : undefined,
    isCutOff: connection.isCutOff,
    isOld: !isOwn,
    isLive: Boolean(everyMs),
    isSettled,
    isDoubtful: Boolean(connection.trouble || error) || state.connection !== connection,
    reload,
  };
}

function repeat(load, everyMs, delayMs, signal, report) {
  let timer = setTimeout(run, delayMs);
  let failures = 0;
  let lastWork = 0;
  let hasData = false;
  signal.addEventListener("abort", () => clearTimeout(timer));

  async function run() {
    if (document.hidden && hasData) {
      document.addEventListener("visibilitychange", run, { once: true, signal });
      return;
    }
    const started = Date.now();
    const [news, restMs] = await load(signal).then((data) => loaded(data, started), failed);
    if (signal.aborted) return;
    report(news);
    if (restMs) timer = setTimeout(run, restMs);
  }

  /** Slow answers are asked for less often. One alone may have met an outage, so it takes two. */
  function loaded(data, started) {
    const at = Date.now();
    const work = Math.min(lastWork, at - started);
    const usual = (typeof everyMs === "function" ? everyMs(data) : everyMs) || 0;
    const restMs = Math.max(usual, Math.min(MOST_SLOWDOWN * usual, REST_PER_WORK * work));
    [failures, lastWork, hasData] = [0, at - started, true];
    return [{ data, at, dueAt: at + (restMs ? restMs + work : ONCE_LASTS_MS) }, restMs];
  }

  function failed(error) {
    lastWork = 0;
    return [{ error }, (everyMs || (error.mayPass && ++failures < MOST_TRIES)) && RETRY_MS];
  }
}

/** Work that a button starts. Its result counts only while `key` stays the same. */
export function useAction(key) {
  const [state, setState] = useState({});
  const id = JSON.stringify(key);
  async function run(work) {
    const busy = { id, isBusy: true };
    const finish = (result) => setState((now) => (now === busy ? { id, ...result } : now));
    setState(busy);
    try {
      finish({ data: await work() });
    } catch (error) {
      finish({ error });
    }
  }
  return { ...(state.id === id ? state : {}), run, clear: () => setState({}) };
}
