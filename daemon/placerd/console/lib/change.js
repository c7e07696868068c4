// A change is previewed, and then does exactly that or is previewed again.

import { html, useLayoutEffect, useState } from "./html.js";
import { useAction } from "./load.js";
import { Notice } from "./parts.js";
import { dismiss, isOpen, submit, useSendings } from "./sending.js";

/**
 * `rehearse()` gives the `event` and its dry run's `answer`, which count while `key` stays the
 * same. `success(trial, answer)` says what was done, as `submit` wants it.
 */
export function useChange(key, { title, rehearse, success, onDone }) {
  const trial = useAction(key);
  const [id, setId] = useState();
  const sending = useSendings().find((each) => each.id === id);
  const isSending = Boolean(sending && isOpen(sending));

  function preview(wasOvertaken = false) {
    setId(undefined);
    trial.run(async () => ({ ...(await rehearse()), wasOvertaken }));
  }
  function apply() {
    const { event, answer } = trial.data;
    const describe = (final) => success(trial.data, final);
    setId(submit({ ...event, if_plan: answer.plan }, title, describe));
  }
  useLayoutEffect(() => {
    if (sending?.phase === "refused") {
      dismiss(sending);
      preview(true);
    } else if (sending?.phase === "done") {
      trial.clear();
      onDone?.();
    }
  }, [sending?.phase]);

  const mayApply = Boolean(trial.data?.answer?.plan) && (!sending || sending.phase === "failed");
  return {
    trial,
    sending,
    isSending,
    mayApply,
    preview: () => isSending || preview(),
    apply: () => mayApply && apply(),
  };
}

export const Overtaken = ({ trial }) =>
  trial.data?.wasOvertaken &&
  html`<${Notice} tone="bad">
    <b>Nothing was changed,</b> as the cell is no longer as it was in the preview. This is how things stand now.
  <//>`;
