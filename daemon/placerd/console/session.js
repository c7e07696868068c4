// Whether the daemon answers, and what this tab may do.

import { get } from "./lib/api.js";
import { sentence, words } from "./lib/format.js";
import { html, useEffect, useMemo, useState } from "./lib/html.js";
import { useLoad } from "./lib/load.js";
import { useFreshness } from "./lib/loaded.js";
import { Dialog, Failure, Notice, submitting } from "./lib/parts.js";
import { noteDaemonTime } from "./lib/time.js";
import { forgetToken, keepToken, lockAllTabs, token } from "./lib/token.js";

const STATUS_TIMEOUT_MS = 5000;
const DECIDING_ROLES = ["leader", "standby"];

async function status(signal) {
  const answer = await get("status", signal, STATUS_TIMEOUT_MS);
  noteDaemonTime(answer.time);
  return answer;
}

/** Why the daemon's answers may not be the cell's present state, if so. */
function troubleIn({ role, problems }) {
  return DECIDING_ROLES.includes(role) ? Object.keys(problems).sort().join(", ") : role;
}

export function useSession() {
  const [isAsking, setAsking] = useState(false);
  const [wasRefused, setRefused] = useState(false);
  async function load(signal) {
    const sent = token();
    try {
      return await status(signal);
    } catch (error) {
      if (error.status !== 401 || !sent || sent !== token()) throw error;
      forgetToken();
      setRefused(true);
      return await status(signal);
    }
  }
  const polled = useLoad("status", load, { everyMs: 2000, again: token() });
  const { data, error, reload } = polled;
  useEffect(() => {
    addEventListener("storage", reload); // another tab may have pressed Lock
    return () => removeEventListener("storage", reload);
  }, []);
  const isShut = error?.status === 401 || error?.status === 403;
  const isCutOff = Boolean(error) && !isShut;
  const trouble = isCutOff ? "disconnected" : (data && troubleIn(data)) || "";
  return {
    status: isShut ? undefined : data,
    polled,
    connection: useMemo(() => ({ trouble, isCutOff }), [trouble]),
    isShut,
    mayWrite: Boolean(data?.may_write && token()),
    wasRefused: wasRefused && !token(),
    isAsking,
    setAsking,
  };
}

function Light({ session: { status, polled, connection } }) {
  const { isStale } = useFreshness(polled);
  if (connection.isCutOff) return html`<span class="cell bad">disconnected</span>`;
  if (!status) return null;
  const state = isStale ? "no answer yet" : connection.trouble ? "not ready" : status.role;
  return html`<span class="cell ${state === status.role ? "" : "warn"}">${status.cell} · ${state}</span>`;
}

export function Access({ session }) {
  function lock() {
    lockAllTabs();
    session.polled.reload();
  }
  return html`
    <${Light} session=${session} />
    ${
      session.mayWrite
        ? html`<button type="button" onClick=${lock}>Lock</button>`
        : html`<button type="button" onClick=${() => session.setAsking(true)}>Read-only · Unlock</button>`
    }
    ${session.isAsking && html`<${TokenDialog} session=${session} />`}`;
}

function TokenDialog({ session }) {
  const [error, setError] = useState();
  const close = () => session.setAsking(false);
  async function unlock({ given }) {
    try {
      if (!keepToken(given.trim())) throw new Error("a token is printable ASCII, without spaces");
      const { may_write, has_token } = await status();
      if (!has_token) throw new Error("this daemon has no token");
      if (!may_write) throw new Error("that token may only read");
      close();
    } catch (caught) {
      forgetToken();
      setError(caught.status === 401 ? new Error("that is not this daemon's token") : caught);
    }
  }
  const advice =
    session.status?.has_token === false
      ? "This daemon has no token, so it takes no changes. Start it with PLACERD_TOKEN set."
      : "Previews and changes need the daemon's token. It is kept until this tab closes, or any tab is locked.";
  return html`
    <${Dialog} title="Unlock" onClose=${close}>
      <form class="stack" onSubmit=${submitting(unlock)}>
        <p class="dim">${advice}</p>
        <label>Token<input name="given" type="password" autocomplete="off" required /></label>
        <${Failure} error=${error} />
        <footer>
          <button type="button" onClick=${close}>Cancel</button>
          <button type="submit" class="primary">Unlock</button>
        </footer>
      </form>
    <//>`;
}

/** Stands in for a control that needs the token. */
export const NeedsToken = ({ session, to }) => html`
  <button type="button" onClick=${() => session.setAsking(true)}>Unlock to ${to}</button>`;

export function Trouble({ session }) {
  const { status } = session;
  const { error } = session.polled;
  if (session.connection.isCutOff) {
    return html`<${Notice} tone="bad">
      <b>Disconnected.</b> ${sentence(error.message)}. What is shown may be out of date. Trying again…
    <//>`;
  }
  return html`
    ${session.wasRefused && html`<${Notice} tone="warn">The daemon refused this tab's token.<//>`}
    ${
      session.isShut &&
      html`<${Notice} tone="warn">
        ${sentence(error.message.split(";")[0])}. <${NeedsToken} session=${session} to="look" />
      <//>`
    }
    ${!(status || error) && html`<p class="dim" aria-busy="true">Connecting…</p>`}
    ${
      status &&
      !DECIDING_ROLES.includes(status.role) &&
      html`<${Notice} tone="warn"><b>The daemon is ${status.role}.</b> The views load when it is ready.<//>`
    }
    ${
      status?.pause_moves &&
      html`<${Notice} tone="warn">
        <b>Moves are paused.</b> Drains and replacements wait until the policy's pause_moves is false.
      <//>`
    }
    ${Object.entries(status?.problems ?? {}).map(
      ([name, cause]) => html`<${Notice} tone="warn"><b>${sentence(words(name))}:</b> ${cause}<//>`,
    )}`;
}
