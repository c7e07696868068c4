import { html } from "../lib/html.js";
import { Switch } from "../lib/parts.js";
import { Fit } from "./what-if-fit.js";
import { Loss } from "./what-if-loss.js";

const QUESTIONS = [
  [null, "Part of the fleet is lost"],
  ["fit", "More must fit"],
];

export const WhatIf = ({ params }) => html`
  <div class="toolbar">
    <h1>What if</h1>
    <${Switch} label="Question" param="ask" value=${params.ask} options=${QUESTIONS} />
  </div>
  <${params.ask === "fit" ? Fit : Loss} params=${params} />`;
