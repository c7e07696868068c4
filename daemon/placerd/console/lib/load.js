import { useEffect, useRef, useState } from "./html.js";

const REST_PER_WORK = 10;

/**
 * Runs `load(signal)` whenever the JSON of `key` changes, and not at all while that is null.
 * `everyMs` (a number, or a function of the data) repeats it while the tab is visible, and less
 * often if answers are slow. `delayMs` waits for typing to pause. Data of the key before stays,
 * marked `isStale`, until the new data is there.
 */
export function useLoad(key, load, { everyMs, delayMs = 0 } = {}) {
  const [state, setState] = useState({});
  const [round, setRound] = useState(0);
  const hasRun = useRef(false);
  const id = JSON.stringify(key);

  useEffect(() => {
    if (key === null) return;
    const stop = new AbortController();
    let timer = setTimeout(run, hasRun.current ? delayMs : 0);
    let data;
    async function run() {
      const started = performance.now();
      hasRun.current = true;
      if (!(document.hidden && data)) {
        let error;
        try {
          data = await load(stop.signal);
        } catch (caught) {
          error = caught;
        }
        if (stop.signal.aborted) return;
        setState((old) => ({ id, error, data: data ?? (old.id === id ? old.data : undefined) }));
      }
      const usual = typeof everyMs === "function" ? everyMs(data) : everyMs;
      const rest = Math.min(60_000, REST_PER_WORK * (performance.now() - started));
      if (usual) timer = setTimeout(run, Math.max(usual, rest));
    }
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [id, round]);

  const isStale = state.id !== id;
  const reload = () => setRound((count) => count + 1);
  if (key === null) return { reload };
  return { data: state.data, error: isStale ? undefined : state.error, isStale, reload };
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
  return { ...(state.id === id ? state : {}), run };
}
