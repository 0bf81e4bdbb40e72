// Asks the node once a second, and shows the answers.

import { show } from "./dom.js";
import * as format from "./format.js";
import { drawMap } from "./map.js";
import { detail, flowTable, pathTable, sealingTable, segmentTable, shares, tiles } from "./panels.js";
import { loadOf } from "./segment.js";

const byId = (id) => document.getElementById(id);

// The segment whose graphs show. Until the user picks one, it is this node's busiest at the first look.
let chosen = location.hash.slice(1);
let round = 0;
let timer;

async function ask(path) {
  const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function showState(text, isGood) {
  byId("state").textContent = text;
  byId("state").className = `pill ${isGood ? "up" : "down"}`;
}

async function gather() {
  const [network, history, { flows }] = await Promise.all(["network", "history", "flows"].map(ask));
  const own = network.segments.filter(({ directions }) => directions.some(({ from }) => from === network.node));
  const segment = network.segments.find(({ id }) => id === chosen) ?? own.sort((a, b) => loadOf(b) - loadOf(a))[0];
  const [segmentHistory, sharing] =
    segment ? await Promise.all([`history/${segment.id}`, `sharing/${segment.id}`].map(ask)) : [];
  return { network, history, flows, segment, segmentHistory, sharing };
}

function render({ network, history, flows, segment, segmentHistory, sharing }) {
  const width = byId("map").clientWidth;
  chosen = segment?.id;
  document.title = `${network.node} · shortpipe`;
  byId("node").textContent = network.node;
  byId("uptime").textContent = `up ${format.age(network.uptime_s)}`;
  showState(network.state, network.state === "ready");
  show(byId("tiles"), tiles(network, history));
  show(byId("map"), [drawMap(network, chosen, width)]);
  show(byId("sealing"), sealingTable(network));
  show(byId("paths"), pathTable(network));
  show(byId("detail"), segment ? detail(segment, segmentHistory, width) : []);
  show(byId("sharing"), sharing ? shares(network.node, sharing, width) : []);
  show(byId("flows"), flowTable(flows));
  show(byId("segments"), segmentTable(network.segments, chosen));
}

async function refresh() {
  const mine = ++round;
  clearTimeout(timer);
  const answers = await gather().catch(() => null);
  if (mine !== round) return;
  if (!document.hidden) timer = setTimeout(refresh, 1000);
  document.querySelector("main").classList.toggle("stale", !answers);
  if (answers) render(answers);
  else showState("no answer", false);
}

function choose({ target }) {
  const id = target.closest("[data-segment]")?.dataset.segment;
  if (!id) return;
  chosen = id;
  window.history.replaceState(null, "", `#${id}`);
  byId("detail").scrollIntoView({ block: "nearest", behavior: "smooth" });
  refresh();
}

document.addEventListener("click", choose);
document.addEventListener("keydown", (event) => event.key === "Enter" && choose(event));
document.addEventListener("visibilitychange", refresh);
refresh();
