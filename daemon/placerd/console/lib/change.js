// A change is previewed, and then does exactly that or is previewed again.

import { html, useLayoutEffect, useState } from "./html.js";
import { useAction } from "./load.js";
import { Notice } from "./parts.js";
import { dismiss, isOpen, submit, useSendings } from "./sending.js";

/**
 * `rehearse()` gives the `event` and its dry run's `answer`, which count while `key` stays the
 * same. `success(trial, answer)` says what was done, as `submit` wants it. A command without
 * `hasPlan` cannot be held to its preview. `apply` takes more fields for the event.
 */
export function useChange(key, { title, rehearse, success, onDone, hasPlan = true }) {
  const trial = useAction(key);
  const [id, setId] = useState();
  const sending = useSendings().find((each) => each.id === id);
  const isSending = Boolean(sending && isOpen(sending));

  function preview(wasOvertaken = false) {
    setId(undefined);
    trial.run(async () => ({ ...(await rehearse()), wasOvertaken }));
  }
  function apply(more) {
    const { event, answer } = trial.data;
    const describe = (final) => success(trial.data, final);
    setId(
      submit({ ...event, ...more, if_plan: hasPlan ? answer.plan : undefined }, title, describe),
    );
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

  const isTried = Boolean(hasPlan ? trial.data?.answer?.plan : trial.data);
  const mayApply = isTried && (!sending || sending.phase === "failed");
  return {
    trial,
    sending,
    isSending,
    mayApply,
    preview: () => isSending || preview(),
    apply: (more) => mayApply && apply(more),
  };
}

export const Overtaken = ({ trial }) =>
  trial.data?.wasOvertaken &&
  html`<${Notice} tone="bad">
    <b>Nothing was changed,</b> as the cell is no longer as it was in the preview. This is how things stand now.
  <//>`;
