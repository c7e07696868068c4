// Whether the daemon answers, and what this tab may do.

import { get } from "./lib/api.js";
import { sentence, words } from "./lib/format.js";
import { html, useState } from "./lib/html.js";
import { useLoad } from "./lib/load.js";
import { Dialog, Failure, Notice, submitting } from "./lib/parts.js";
import { forgetToken, keepToken, token } from "./lib/token.js";

const STATUS_TIMEOUT_MS = 5000;

const status = () => get("status", AbortSignal.timeout(STATUS_TIMEOUT_MS));

export function useSession() {
  const [isAsking, setAsking] = useState(false);
  const [wasRefused, setRefused] = useState(false);
  async function load() {
    const sent = token();
    try {
      return await status();
    } catch (error) {
      if (error.status !== 401 || !sent || sent !== token()) throw error;
      forgetToken();
      setRefused(true);
      return await status();
    }
  }
  const { data, error, reload } = useLoad([token()], load, { everyMs: 2000 });
  const isShut = error?.status === 401 || error?.status === 403;
  return {
    status: isShut ? undefined : data,
    error,
    reload,
    isShut,
    isCutOff: Boolean(error) && !isShut,
    mayWrite: Boolean(data?.may_write),
    wasRefused: wasRefused && !token(),
    isAsking,
    setAsking,
  };
}

export function Access({ session }) {
  const { status, mayWrite, isCutOff } = session;
  function lock() {
    forgetToken();
    session.reload();
  }
  return html`
    <span class="cell ${isCutOff ? "bad" : ""}">
      ${isCutOff ? "disconnected" : status && `${status.cell} · ${status.role}`}
    </span>
    ${
      mayWrite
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
      if (!(await status()).may_write) throw new Error("this daemon has no token");
      close();
    } catch (caught) {
      forgetToken();
      setError(caught.status === 401 ? new Error("that is not this daemon's token") : caught);
    }
  }
  const advice =
    session.status?.has_token === false
      ? "This daemon has no token, so it takes no changes. Start it with PLACERD_TOKEN set."
      : "Previews and changes need the daemon's token. It is kept until this tab closes.";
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
  const { error, status } = session;
  if (session.isCutOff) {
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
