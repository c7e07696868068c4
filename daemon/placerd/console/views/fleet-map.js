// Providers, regions and zones as nested groups of tiles.

import { counted, grouped, percent } from "../lib/format.js";
import { html, useMemo } from "../lib/html.js";
import { address } from "../lib/route.js";
import { fullness, isUnlabeled, LEVELS, shareInUse, statesOf } from "./node-state.js";

const MOST_NAMED_TILES = 150;
const WIDEST_TILE_CHARACTERS = 22; // a longer name wraps
const STEPS = [0.001, 0.25, 0.5, 0.75, 0.9];

export function FleetMap({ nodes, params }) {
  const look = { params, isDense: nodes.length > MOST_NAMED_TILES };
  const { groups, unlabeled } = useMemo(() => {
    const levels = LEVELS.filter((level) => nodes.some((node) => level in node.labels));
    const labelled = nodes.filter((node) => !isUnlabeled(node));
    return { groups: nested(labelled, levels), unlabeled: nodes.filter(isUnlabeled) };
  }, [nodes]);
  return html`
    <div class="map ${look.isDense ? "dense" : ""}" onKeyDown=${moveFocus}>
      ${groups?.map((group) => html`<${Group} key=${group.name} ...${group} look=${look} />`)}
      ${
        unlabeled.length > 0 &&
        html`<${Group} name="Unlabeled nodes" level="" nodes=${unlabeled} look=${look} />`
      }
    </div>`;
}

function nested(nodes, [level, ...deeper]) {
  if (!level) return null;
  return grouped(nodes, (node) => node.labels[level]).map(([name, members]) => ({
    name: name ?? `No ${level}`,
    level: name === null ? "" : level,
    nodes: members,
    groups: nested(members, deeper),
  }));
}

function Group({ name, level, nodes, groups, look }) {
  const offline = nodes.filter((node) => !node.online).length;
  const longest = nodes.reduce((most, node) => Math.max(most, node.node.length), 0);
  const style = { "--name": Math.min(longest, WIDEST_TILE_CHARACTERS) };
  return html`
    <section class="group ${groups ? "" : "leaf"}" style=${style} aria-label="${level} ${name}">
      <header>
        ${level && html`<span class="dim">${level}</span>`}<b>${name}</b>
        <span class="dim size">
          ${counted(nodes.length, "node")}${offline > 0 && html`, <em>${offline} offline</em>`}
        </span>
      </header>
      ${!groups && html`<${Use} nodes=${nodes} by=${look.params.by} />`}
      ${
        groups
          ? html`<div class="groups">
              ${groups.map((group) => html`<${Group} key=${group.name} ...${group} look=${look} />`)}
            </div>`
          : html`<${Tiles} nodes=${nodes} ...${look} />`
      }
    </section>`;
}

function Use({ nodes, by }) {
  const resources = by === "disk" ? ["disk"] : ["cpu", "memory"];
  const shares = resources.map((name) => [name, shareInUse(nodes, name)]);
  const known = shares.filter(([, share]) => share).map((pair) => pair.join(" "));
  const otherwise = nodes.some((node) => node.online) ? "use unknown" : "no node online";
  return html`<p class="dim use">${known.join(" · ") || otherwise}</p>`;
}

/** Each group is one tab stop, and is drawn again only if something in it changed. */
function Tiles({ nodes, params, isDense }) {
  const chosen = nodes.find((node) => node.node === params.node);
  return useMemo(() => {
    const base = address("fleet", { ...params, node: null });
    const prefix = `${base}${base.includes("?") ? "&" : "?"}node=`;
    const tile = (node) => {
      const share = fullness(node, params.by);
      const states = statesOf(node);
      const use = share === null ? "use unknown" : `${percent(share)} used`;
      const label = [node.node, use, ...states].join(", ");
      const step = share === null ? "none" : STEPS.findLastIndex((least) => share >= least) + 1;
      return html`
        <a class="tile use-${step} ${states.join(" ")}" href=${prefix + encodeURIComponent(node.node)}
          title=${label} aria-current=${node === chosen} tabindex=${node === (chosen ?? nodes[0]) ? 0 : -1}>
          ${!isDense && html`<b>${node.node}</b><span>${caption(node, share, states)}</span>`}
        </a>`;
    };
    return html`<div class="tiles">${nodes.map(tile)}</div>`;
  }, [nodes, chosen, isDense, params.by, params.q, params.match]);
}

function caption(node, share, states) {
  const state = states.find((each) => each !== "unlabeled");
  return state ?? (share === null ? counted(node.load, "replica") : percent(share));
}

function moveFocus(event) {
  const tile = event.target.closest(".tile");
  if (!tile || event.altKey || event.metaKey) return;
  const tiles = [...tile.parentNode.children];
  const columns = getComputedStyle(tile.parentNode).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!step) return;
  event.preventDefault();
  tiles[tiles.indexOf(tile) + step]?.focus();
}

export const Legend = () => html`
  <span class="legend">
    <span>empty${[0, 1, 2, 3, 4].map((step) => html`<i class="key use-${step}" />`)}</span>
    <span><i class="key use-5" />90% or more</span>
    ${["offline", "flapping", "cordoned", "unverified"].map(
      (state) => html`<span><i class="key use-none ${state}" />${state}</span>`,
    )}
  </span>`;
