// Everything on the page but the map.

import { chart, sparkline } from "./chart.js";
import { html } from "./dom.js";
import * as format from "./format.js";

const MOST_SEGMENT_ROWS = 400;
const MOST_PATH_ROWS = 100;

export function tiles(network, history) {
  const tile = (title, value, note, below) =>
    html("div", { class: "tile" }, html("h3", {}, title),
      html("p", {}, value, note && html("small", {}, note)), below);
  const recent = (field, tone) => sparkline(history.age_s, history[field], tone);
  const reached = network.nodes.filter(({ reachable }) => reachable).length;
  const broken =
    network.segments.filter(({ directions }) => directions.some(({ state }) => state !== "up")).length;
  const total = network.segments.length;
  return [
    tile("Sending", format.rate(network.sending_bps), null, recent("sending_bps", "there")),
    tile("Receiving", format.rate(network.receiving_bps), null, recent("receiving_bps", "back")),
    tile("Flows", format.count(network.flows), null, recent("flows", "faint")),
    tile("Memory", format.size(network.memory.used_bytes), `of ${format.size(network.memory.budget_bytes)}`,
      recent("memory_bytes", "faint")),
    tile("Nodes", format.count(reached), `of ${format.count(network.nodes.length)} reachable`,
      html("footer", { class: broken ? "down" : "up" }, `${total - broken} of ${total} segments up`)),
  ];
}

export function detail(segment, history, available) {
  const { from, to } = segment.directions[0];
  const width = Math.max(280, Math.round((available - 48) / 3));
  const graph = (title, field, least, words) => html("div", {}, html("h3", {}, title),
    chart(history.age_s,
      history.directions.map((values, side) => ({ values: values[field], tone: format.TONES[side] })),
      { width, least, format: words, title }));
  const summary = (direction, side) => html("p", {},
    html("b", { class: format.TONES[side] }, format.ends(direction)),
    direction.state === "up"
      ? [format.rate(direction.sending_bps), format.health(direction), format.choices(direction)].join(" · ")
      : html("span", { class: direction.state }, direction.state),
    direction.why && html("span", { class: "faint" }, ` — ${direction.why}`));
  return [
    html("div", { class: "heading" }, html("h2", {}, `${from} ⇄ ${to}`),
      html("span", { class: "faint" },
        [format.label(segment), segment.standby && "standby"].filter(Boolean).join(", "))),
    html("div", { class: "choices" }, segment.directions.map(summary)),
    html("div", { class: "charts" },
      graph("Rate", "sending_bps", 1e6, format.rate),
      graph("Round trip", "rtt_ms", 1, format.delay),
      graph("Loss", "loss", 0.01, format.percent)),
  ];
}

// A column is [title, class], and a row is {attributes, cells}. A cell is its text, or [text, class].
function table(columns, rows) {
  const cell = (content, index) => {
    const [text, tone = ""] = [content].flat();
    return html("td", { class: `${columns[index][1] ?? ""} ${tone}` }, text);
  };
  return html("table", {},
    html("thead", {},
      html("tr", {}, columns.map(([title, kind = ""]) => html("th", { class: kind }, title)))),
    html("tbody", {}, rows.map(({ attributes, cells }) => html("tr", attributes, cells.map(cell)))));
}

const remark = (text) => html("p", { class: "faint" }, text);
const numbers = (...titles) => titles.map((title) => [title, "number"]);

// Nothing on a transit node. What is not sealed comes first.
export function sealingTable({ end_to_end, nodes, shunned_paths }) {
  const edges = nodes.filter(({ sealed }) => sealed !== null).sort((a, b) => a.sealed - b.sealed);
  if (edges.length + shunned_paths.length === 0) return [];
  const unsealed = end_to_end === "required" ? ["refused", "down"] : ["not sealed", "lossy"];
  const rows = edges.slice(0, MOST_PATH_ROWS).map((edge) => ({
    cells: [edge.name, edge.sealed ? ["sealed", "up"] : unsealed, [edge.sealing_reason, "faint"]],
  }));
  const hidden = edges.length - rows.length;
  return [
    html("div", { class: "heading" }, html("h2", {}, "Sealing"),
      html("span", { class: "faint" }, `end_to_end: ${end_to_end}`)),
    html("div", { class: "scrolls" }, table([["Edge"], ["Traffic"], ["Why", "why"]], rows)),
    hidden > 0 && remark(`The metrics have ${format.count(hidden)} more.`),
    ...shunned_paths.map(({ chain, left_s }) => html("p", { class: "down" },
      `Shunned for ${format.age(left_s)} more, as it delivers bad frames: ${chain.join(" → ")}`)),
  ].filter(Boolean);
}

// Nothing, unless this edge bonds or duplicates.
export function pathTable({ paths, older_nodes }) {
  if (paths.length + older_nodes.length === 0) return [];
  const share = (fraction) => (fraction === null ? "–"
    : html("span", {}, html("meter", { value: fraction, "aria-hidden": true }), format.percent(fraction)));
  const rows = paths.slice(0, MOST_PATH_ROWS).map((path) => ({
    cells: [format.path(path), [path.state, path.state],
      format.rate(path.sending_bps), share(path.sending_share),
      format.rate(path.receiving_bps), share(path.receiving_share),
      format.size(path.sent_bytes), format.size(path.received_bytes)],
  }));
  const columns = [
    ["Path"], ["State"], ...numbers("Sending"), ["Share"], ...numbers("Receiving"), ["Share"],
    ...numbers("Sent", "Received"),
  ];
  const hidden = paths.length - rows.length;
  return [
    html("div", { class: "heading" }, html("h2", {}, "Paths"),
      html("span", { class: "faint" }, "of the bonded and duplicated traffic that enters or leaves at this node")),
    rows.length > 0 && html("div", { class: "scrolls" }, table(columns, rows)),
    hidden > 0 && remark(`The metrics have ${format.count(hidden)} more.`),
    ...older_nodes.map((name) => html("p", { class: "lossy" },
      `Not bonded: ${name} runs an older release, so traffic that ends there keeps to one path.`)),
  ].filter(Boolean);
}

// A line for each path of a flow that has several, with its share of the bytes of both directions.
function waysOf({ chain, paths, shares: parts }) {
  const bytesOf = (part) => part.sent_bytes + part.received_bytes;
  const total = parts.reduce((sum, part) => sum + bytesOf(part), 0);
  if (total === 0) return chain.join(" → ");
  return html("div", {}, parts.map((part) =>
    html("div", {}, `${paths}: ${format.path(part)} · ${format.percent(bytesOf(part) / total)}`)));
}

// That of the busier direction.
function limitOf(flow) {
  const [first, second] = flow.sending_bps > flow.receiving_bps
    ? [flow.sending_limit, flow.receiving_limit] : [flow.receiving_limit, flow.sending_limit];
  return (first ?? second)?.text ?? "";
}

function destinationOf({ destination, forward, protocol, target }) {
  if (target) return `${target} by ${forward}`;
  return forward ? `${protocol === "udp" ? "UDP " : ""}forward ${forward}` : destination;
}

export function flowTable(flows) {
  if (flows === null) return [remark("Measuring…")];
  if (flows.length === 0) return [remark("None at the moment.")];
  return [table(
    [["Source"], ["Destination"], ["Chain"], ...numbers("Sending", "Receiving", "Sent", "Received", "Age"),
      ["Sealed"], ["Limited by", "why"]],
    flows.map((flow) => ({
      cells: [flow.source, destinationOf(flow),
        [waysOf(flow), "faint"],
        format.rate(flow.sending_bps), format.rate(flow.receiving_bps),
        format.size(flow.sent_bytes), format.size(flow.received_bytes), format.age(flow.age_s),
        flow.sealed ? "yes" : ["no", "lossy"], [limitOf(flow), "faint"]],
    })))];
}

export function shares(node, sharing, available) {
  const toneOf = (index) => `band band${index % 8}`;
  const below = sharing.age_s.map(() => 0);
  // Each band is drawn down to zero, so the highest goes first.
  const bands = sharing.classes.map(({ name }, index) => ({
    values: (sharing.sending_bps[name] ?? []).map((value, at) => (below[at] += value)),
    tone: toneOf(index),
  })).reverse();
  const rateOrNone = (bps) => (bps ? format.rate(bps) : "–");
  const classes = table(
    [["Class"], ...numbers("Priority", "Min", "Max", "Rate", "Backlog", "Delay", "Dropped", "Marked")],
    sharing.classes.map((each, index) => ({
      cells: [[`■ ${each.name}`, toneOf(index)], each.priority, rateOrNone(each.min_bps), rateOrNone(each.max_bps),
        format.rate(each.sending_bps), format.size(each.backlog_bytes), format.delay(each.delay_ms),
        format.count(each.dropped_packets), format.count(each.marked_packets)],
    })));
  const rates = (title, items, key) => table([[title], ...numbers("Rate")],
    items.map((item) => ({ cells: [item[key], format.rate(item.sending_bps)] })));
  const hosts = ({ busiest_hosts }) => rates("Busiest hosts", busiest_hosts, "address");
  return [
    html("div", { class: "heading" }, html("h2", {}, `Sharing ${node} → ${sharing.to}`),
      html("span", { class: "faint" }, sharing.rate_bps ? `shaped to ${format.rate(sharing.rate_bps)}` : "not shaped")),
    html("div", { class: "charts" }, chart(sharing.age_s, bands,
      { width: available, least: sharing.rate_bps ?? 1e6, format: format.rate, title: "Rate of each class" })),
    html("div", { class: "beside" }, html("div", { class: "scrolls" }, classes), hosts(sharing)),
    html("div", { class: "heading" }, html("h2", {}, `Sharing ${sharing.to} → ${node}`),
      html("span", { class: "faint" }, `as it arrives; ${sharing.to} has its backlog and drops`)),
    html("div", { class: "beside arriving" }, rates("Class", sharing.arriving.classes, "name"), hosts(sharing.arriving)),
  ];
}

export function segmentTable(segments, chosen) {
  const figures = (direction) => [
    format.rate(direction.sending_bps), format.delay(direction.rtt_ms),
    [format.percent(direction.loss), format.lossTone(direction.loss)],
    direction.congestion, format.buffer(direction.buffer_bytes), direction.lanes,
    [format.carriage(direction), direction.fallback ? "lossy" : ""],
  ];
  const row = (segment, direction) => ({
    attributes: { class: segment.id === chosen ? "chosen" : "", "data-segment": segment.id, tabindex: 0 },
    cells: [format.ends(direction) + (format.label(segment) && ` (${format.label(segment)})`),
      [direction.state, direction.state],
      ...(direction.state === "up" ? figures(direction) : Array(7).fill("")), [direction.why, "faint"]],
  });
  const rows = segments.flatMap((segment) => segment.directions.map((direction) => row(segment, direction)));
  const columns = [
    ["Direction"], ["State"], ...numbers("Rate", "RTT", "Loss"),
    ["Congestion"], ...numbers("Buffer", "Lanes"), ["Transport"], ["Why", "why"],
  ];
  const hidden = rows.length - MOST_SEGMENT_ROWS;
  return [table(columns, rows.slice(0, MOST_SEGMENT_ROWS)),
    ...(hidden > 0 ? [remark(`The map has ${format.count(hidden)} more.`)] : [])];
}
