import { ask } from "./lib/api.js";
import { number } from "./lib/format.js";
import { html, render, useEffect, useErrorBoundary, useRef } from "./lib/html.js";
import { useLoad } from "./lib/load.js";
import { Empty, Failure } from "./lib/parts.js";
import { address, useRoute } from "./lib/route.js";
import { Access, Trouble, useSession } from "./session.js";
import { Decisions } from "./views/decisions.js";
import { Fleet } from "./views/fleet.js";
import { Risks } from "./views/risks.js";
import { WhatIf } from "./views/what-if.js";
import { Workloads } from "./views/workloads.js";

const VIEWS = new Map([
  ["fleet", ["Fleet", Fleet]],
  ["workloads", ["Workloads", Workloads]],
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
  return html`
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
    <main ref=${main} tabindex="-1" class=${session.isCutOff ? "cut-off" : ""}>
      <${Trouble} session=${session} />
      ${
        session.status &&
        html`<${Guard} key=${`${view}/${params.match}`}>
          <${View} params=${params} session=${session} />
        <//>`
      }
    </main>`;
}

/** A damaged address costs one view, not the page. */
function Guard({ children }) {
  const [error] = useErrorBoundary();
  return error ? html`<${Failure} error=${error} />` : children;
}

function RiskCount() {
  const count = (signal) => ask("query.risks", { limit: 0 }, signal);
  const total = useLoad("risks", count, { everyMs: 5000 }).data?.total;
  return total > 0 && html`<span class="count">${number(total)}</span>`;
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
