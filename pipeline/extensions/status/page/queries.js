import { h } from "./dom.js";
import { clock, count, number, span } from "./format.js";
import { badge, chips, empty, problem, table } from "./parts.js";

const HEADINGS = [
  ["", "handle"], ["Query"], ["Recent answers", "trend"], ["Value", "figure"], ["Series", "figure wide"], ["Asked", "figure wide"],
];
const [WIDTH, HEIGHT, INSET] = [220, 36, 3];

export function queries(list, seriesLists, now) {
  if (!list.items.length) return empty(list.isFiltered ? "No query matches." : "KEDA has not asked anything yet.");
  const row = (query) => list.row(query.id, query.query, cells(query, now), () => series(seriesLists.get(query.id)));
  return [table(HEADINGS, list.items.map(row)), list.pager()];
}

function cells(query, now) {
  const last = query.answers.at(-1);
  return [
    h(
      "td",
      null,
      h("code", null, query.query),
      h("div.note", null, `${query.namespace}/${query.scaled_object} · ${query.operation}`),
      problem("bad", query.error),
      query.warnings.map((text) => problem("warn", text)),
    ),
    h("td", null, sparkline(query.answers)),
    h("td.figure.value", null, number(last?.value)),
    h("td.figure.wide", null, count(query.matches)),
    h("td.figure.wide", null, last ? `${span(now - last.time)} ago` : "–"),
  ];
}

// The scale starts at 0, so that noise looks like noise. A failed poll is drawn as a marked gap.
function sparkline(answers) {
  if (!answers.length) return null;
  const values = answers.map((one) => one.value).filter((value) => value !== null);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const [start, end] = [answers[0].time, answers.at(-1).time];
  const x = ({ time }) => (WIDTH - INSET - ((end - time) / (end - start || 1)) * (WIDTH - 2 * INSET)).toFixed(1);
  const y = (value) => (HEIGHT - INSET - ((value - low) / (high - low || 1)) * (HEIGHT - 2 * INSET)).toFixed(1);
  const runs = [[]];
  for (const answer of answers) answer.value === null ? runs.push([]) : runs.at(-1).push(answer);
  const drawn = runs.filter((run) => run.length);
  const path = (run) => `M${run.map((one) => `${x(one)} ${y(one.value)}`).join("L")}h0`;
  const range = values.length ? `From ${number(Math.min(...values))} to ${number(Math.max(...values))}` : "No answer";
  return h(
    "svg.sparkline",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img" },
    h("title", null, `${range} since ${clock(start)}`),
    h("path.area", { d: drawn.map((run) => `${path(run)}V${y(0)}H${x(run[0])}z`).join("") }),
    h("path.line", { d: drawn.map(path).join("") }),
    h("path.gaps", { d: answers.filter((one) => one.value === null).map((one) => `M${x(one)} ${y(0)}h0`).join("") }),
  );
}

function series(list) {
  if (!list?.items.length) return empty(list ? "No series matches this query." : "Loading");
  const all = list.items.map((one) => ({ metric: one.metric, instance: one.resource_labels.instance, ...one.labels }));
  const isShared = ([name, value]) => all.length > 1 && all.every((labels) => labels[name] === value);
  const pairs = all.map((labels) => Object.entries(labels).filter(([, value]) => value));
  const row = (one, index) =>
    h(
      "tr",
      { key: JSON.stringify(all[index]) },
      h("td", null, badge(one.state)),
      h("td", null, chips(pairs[index].filter((pair) => !isShared(pair)))),
      h("td.figure", null, number(one.value)),
    );
  const shared = pairs[0].filter(isShared);
  return [
    h("div.inner", null, table([["State", "state"], ["Series"], ["Newest", "figure"]], h("tbody", null, list.items.map(row)))),
    shared.length > 0 && h("div.shared", { key: "shared" }, h("span.note", null, "All of these have"), chips(shared)),
    list.pager(),
  ];
}
