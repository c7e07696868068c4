// What both what-ifs share: a form whose question is in the address, and the answer to just that.

import { html, useLayoutEffect, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Loaded } from "../lib/loaded.js";
import { Notice } from "../lib/parts.js";
import { address, go } from "../lib/route.js";

/** `asked` holds the fields as the address has them. `answer(signal)` runs if it `isAsked`. */
export function useQuestion(asked, isAsked, answer) {
  const text = JSON.stringify(asked);
  const [draft, setDraft] = useState(asked);
  const [round, setRound] = useState(0);
  useLayoutEffect(() => setDraft(asked), [text]);
  const result = useLoad(isAsked ? [asked, round] : null, answer);
  const isEdited = JSON.stringify(draft) !== text;
  const set = (changes) => setDraft((old) => ({ ...old, ...changes }));
  return {
    draft,
    set,
    result,
    isEdited,
    bound: (name) => ({
      name,
      value: draft[name],
      onInput: (event) => set({ [name]: event.target.value }),
    }),
    submit: () => (isEdited || !isAsked ? go(draft) : setRound(round + 1)),
  };
}

export const Answer = ({ title, question: { result, isEdited }, children }) => html`
  <section class="stack" aria-label="Answer">
    <h2>${title}</h2>
    ${isEdited && html`<${Notice}>This answers the question as it was before you changed the form.<//>`}
    <${Loaded} from=${result}>${children}<//>
  </section>`;

const WITHOUT_DISK = JSON.stringify([{ field: "capacity.disk", op: "DoesNotExist" }]);

/** A node of unknown size takes any number of replicas, which would flatter every what-if. */
export const OnUnverified = ({ what }) => html`
  <${Notice} tone="warn">
    ${what} would go to nodes whose room cannot be checked: they report${" "}
    <a href=${address("fleet", { q: "unverified" })}>no cpu or memory</a>, or${" "}
    <a href=${address("fleet", { match: WITHOUT_DISK })}>no disk</a>.
  <//>`;
