import { ask } from "./lib/api.js";
import { number } from "./lib/format.js";
import { html, render, useEffect, useErrorBoundary, useRef } from "./lib/html.js";
import { Connection, useLoad } from "./lib/load.js";
import { useFreshness } from "./lib/loaded.js";
import { faultIn } from "./lib/params.js";
import { Empty, Notice } from "./lib/parts.js";
import { address, here, useRoute } from "./lib/route.js";
import { Receipts } from "./lib/sending.js";
import { Access, Trouble, useSession } from "./session.js";
import { Decisions } from "./views/decisions.js";
import { Fleet } from "./views/fleet.js";
import { Risks } from "./views/risks.js";
import { Sharing } from "./views/sharing.js";
import { WhatIf } from "./views/what-if.js";
import { Workloads } from "./views/workloads.js";

const VIEWS = new Map([
  ["fleet", ["Fleet", Fleet]],
  ["workloads", ["Workloads", Workloads]],
  ["sharing", ["Sharing", Sharing]],
  ["decisions", ["Decisions", Decisions]],
  ["risks", ["Risks", Risks]],
  ["what-if", ["What if", WhatIf]],
]);
const THEME = "placerd.theme";

const Unknown = () => html`<${Empty} title="There is no such page">Choose one above.<//>`;

function App() {
  const { view, params } = useRoute();
  const session = useSession();
  const main = useRef();
  const [title, View] = VIEWS.get(view) ?? ["Not found", Unknown];
  const cell = session.status?.cell;
  useEffect(() => {
    document.title = [params.name ?? title, cell, "placerd"].filter(Boolean).join(" · ");
  }, [title, params.name, cell]);
  const fault = faultIn(params);
  return html`<${Connection.Provider} value=${session.connection}>
    <button type="button" class="skip" onClick=${() => main.current.focus()}>Skip to content</button>
    <header class="top">
      <span class="brand"><img src="console/icon.svg" alt="" />placerd</span>
      <nav aria-label="Views">
        ${[...VIEWS].map(
          ([name, [text]]) => html`
            <a href=${address(name)} aria-current=${name === view && "page"}>
              ${text}${name === "risks" && session.status && html`<${RiskCount} />`}
            </a>`,
        )}
      </nav>
      <${Access} session=${session} />
      <button type="button" class="quiet theme" aria-label="Switch the theme" title="Light or dark"
        onClick=${switchTheme} />
    </header>
    <main ref=${main} tabindex="-1">
      <${Trouble} session=${session} />
      ${
        fault
          ? html`<${Damaged} ...${fault} />`
          : session.status &&
            html`<${Guard} key=${view} params=${params}><${View} params=${params} session=${session} /><//>`
      }
    </main>
    <${Receipts} view=${view} />
  <//>`;
}

const Damaged = ({ name, wanted }) => html`
  <${Notice} tone="bad">
    This address is cut short or damaged: its <code>${name}</code> must be ${wanted}.${" "}
    <a href=${here({ [name]: null })}>Go on without it</a>
  <//>`;

/** A fault of the console's own costs one address, not the page. */
function Guard({ params, children }) {
  const [error, reset] = useErrorBoundary((caught) => reportError(caught));
  useEffect(() => {
    if (error) reset();
  }, [params]);
  return error ? html`<${Notice} tone="bad">The console failed to show this view.<//>` : children;
}

function RiskCount() {
  const count = (signal) => ask("query.risks", { limit: 0 }, signal);
  const found = useLoad("risks", count, { everyMs: 5000 });
  const { isStale } = useFreshness(found);
  const total = found.data?.total;
  return total > 0 && html`<span class="count">${isStale ? "?" : number(total)}</span>`;
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

/** Going back to the system's theme follows the system again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (other === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, other);
  applyTheme();
}

applyTheme();
render(html`<${App} />`, document.getElementById("console"));
