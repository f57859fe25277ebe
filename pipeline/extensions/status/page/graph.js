import { h } from "./dom.js";
import { brief, count, sum, words } from "./format.js";
import { layOut } from "./layout.js";

const [WIDTH, HEIGHT, ROW_GAP, MARGIN] = [176, 92, 16, 2];
const [MIN_GAP, MAX_GAP] = [32, 96];
const UNITS = { metrics: "points", logs: "records", traces: "spans" };
const MIN_SCALE = 0.78; // Below this the graph scrolls, because the text would be too small.

export function graph(status, rates, availableWidth) {
  const { nodes, edges, columns, rows } = layOut(status);
  const gap = Math.min(Math.max((availableWidth - 2 * MARGIN - columns * WIDTH) / (columns - 1), MIN_GAP), MAX_GAP);
  const place = (slot) => [MARGIN + slot.column * (WIDTH + gap), MARGIN + slot.row * (HEIGHT + ROW_GAP)];
  const width = Math.max(1, 2 * MARGIN + columns * (WIDTH + gap) - gap);
  const height = Math.max(1, 2 * MARGIN + rows * (HEIGHT + ROW_GAP) - ROW_GAP);
  const scale = Math.min(Math.max(availableWidth / width, MIN_SCALE), 1);
  const showsPipeline = Object.keys(status.pipelines).length > 1;
  return h(
    "svg.graph",
    { viewBox: `0 0 ${width} ${height}`, width: Math.floor(width * scale), height: height * scale },
    edges.map((edge) => line(edge, place, rates.of(edge.from.key, "out"))),
    nodes.map((node) => box(node, place(node), rates, showsPipeline)),
  );
}

function line({ slots, pipeline }, place, rate) {
  const points = slots.map(place).map(([x, y]) => [x, y + HEIGHT / 2]);
  const curves = points.slice(1).map(([x, y], index) => {
    const [left, from] = [points[index][0] + WIDTH, points[index][1]];
    const middle = (left + x - 6) / 2;
    return `${index ? "L" : "M"}${left} ${from}C${middle} ${from} ${middle} ${y} ${x - 6} ${y}`;
  });
  const [x, y] = points.at(-1);
  return h(
    "g.edge",
    { class: rate > 0 ? "flowing" : null },
    h("title", null, pipeline),
    h("path.wire", { d: curves.join("") }),
    h("path.arrow", { d: `M${x} ${y}l-8 -4.5v9z` }),
  );
}

function box(node, [x, y], rates, showsPipeline) {
  const { kind, id, pipeline, signal, error, points_dropped: drops, points_out: total } = node.component;
  const unit = UNITS[node.component.to_signal ?? signal];
  const rate = rates.of(node.key, "out");
  const [tone, remark] = statusLine(node, rates);
  const reasons = Object.entries(drops).map(([reason, points]) => `${count(points)} dropped: ${words(reason)}`);
  return h(
    "g.node",
    { key: node.key, class: `${kind} ${tone}`, transform: `translate(${x} ${y})` },
    h("title", null, [id, `${count(total)} ${unit} out`, ...reasons, error].filter(Boolean).join("\n")),
    h("rect", { width: WIDTH, height: HEIGHT, rx: 8 }),
    h("text.kind", { x: 12, y: 19 }, truncate(pipeline && showsPipeline ? `pipeline ${pipeline}` : kind, 26)),
    h("text.name", { x: 12, y: 37 }, truncate(id, 20)),
    h("text", { x: 12, y: 62 }, h("tspan.rate", null, rate === null ? "–" : brief(rate)), h("tspan.unit", { dx: 5 }, `${unit}/s`)),
    h("text.remark", { x: 12, y: 80 }, remark),
  );
}

// Returns the tone and text of a component's status line: its most important fact.
function statusLine({ key, component, sources }, rates) {
  const [dropping, out] = [rates.of(key, "dropped"), rates.of(key, "out")];
  const dropped = sum(Object.values(component.points_dropped));
  if (dropping > 0) return ["bad", `${brief(dropping)}/s ${component.kind === "exporter" ? "dropped" : "refused"}`];
  if (component.error) return ["bad", component.points_held ? `failing, ${brief(component.points_held)} wait` : "failing"];
  if (dropped) return ["warn", `${brief(dropped)} dropped earlier`];
  const incoming = sum(sources.map((source) => rates.of(source.key, "out")));
  const removed = incoming - out - rates.of(key, "held");
  if (component.kind === "processor" && incoming && Math.abs(removed) > incoming / 1000) {
    const share = Math.floor((100 * removed) / incoming);
    return [out ? "" : "warn", removed > 0 ? `removes ${brief(removed)}/s (${share}%)` : `adds ${brief(-removed)}/s`];
  }
  return ["", `${brief(component.points_out)} in all`];
}

const truncate = (text, limit) => (text.length > limit ? `${text.slice(0, limit - 1)}…` : text);
