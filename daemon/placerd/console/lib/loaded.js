// Shows what `useLoad` brought, with its age, and dims it when it may no longer be true.

import { clock, span } from "./format.js";
import { html, useEffect, useState } from "./html.js";
import { Failure } from "./parts.js";
import { onDaemonClock } from "./time.js";

const GRACE_MS = 3000;
const RECENT_MS = 6000;

/** How the data stands at this second. */
export function useFreshness({ data, dueAt, busySince, isDoubtful, isSettled }) {
  const [, setTick] = useState();
  useEffect(() => {
    const timer = setInterval(() => setTick({}), 1000);
    return () => clearInterval(timer);
  }, []);
  const now = Date.now();
  return {
    now,
    isStale: Boolean(data) && !isSettled && (isDoubtful || now > dueAt + GRACE_MS),
    isSlow: now > busySince + GRACE_MS,
  };
}

/** `isQuiet` is for a part of a view: it speaks of its age only when that is a problem. */
export const Loaded = ({ from, isQuiet, children }) =>
  html`<${Aged} from=${from} isQuiet=${isQuiet} content=${from.data && children(from.data)} />`;

// Apart from `Loaded`, so that the content is not made again each second.
function Aged({ from, isQuiet, content }) {
  const { now, isStale, isSlow } = useFreshness(from);
  const { error, isCutOff, busySince } = from;
  const retry = html`<button type="button" class="link" onClick=${from.reload}>Reload</button>`;
  if (!from.data || (from.isOld && (isSlow || isCutOff))) {
    if (isCutOff) return html`<p class="dim">This loads when the connection is back.</p>`;
    if (error) return html`<${Failure} error=${error}> ${error.mayPass && retry}<//>`;
    return html`<p class="dim" aria-busy="true">
      ${isSlow ? `No answer yet, after ${span(now - busySince)}…` : "Loading…"}
    </p>`;
  }
  const age = `${clock(onDaemonClock(from.at))}, ${span(now - from.at)} ago`;
  let line = `As of ${age}`;
  if (from.isLive && !from.isSettled)
    line = now - from.at < RECENT_MS ? "Live" : `Live, as of ${age}`;
  if (isStale) line = `Out of date: as of ${age}`;
  if (busySince) line = isStale ? `${line}. Loading…` : "Loading…";
  return html`
    <div class="loaded stack ${isStale ? "stale" : ""}" aria-busy=${Boolean(busySince) && !isStale}>
      ${
        (isStale || !isQuiet) &&
        html`<p class="age" title="Loaded at ${age}">${line} ${isStale && !isCutOff && retry}</p>`
      }
      ${!isCutOff && html`<${Failure} error=${error} />`}
      <div class="content stack">${content}</div>
    </div>`;
}
