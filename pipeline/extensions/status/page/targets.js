import { h } from "./dom.js";
import { count, span, sum, took } from "./format.js";
import { badge, chips, empty, problem, table } from "./parts.js";

const HEADINGS = [
  ["", "handle"], ["Health", "state"], ["Target"], ["Job", "job wide"], ["Labels", "labels wide"],
  ["Scraped", "figure"], ["Took", "figure wide"], ["Points", "figure wide"],
];
const MAX_CHIPS = 3;

export const targetCount = (status, health) => sum(status.jobs.map((job) => job.targets[health]));

export function healthFilters(list, status) {
  return ["", "down", "pending", "up", "dropped"].map((health) => {
    const amount = health ? targetCount(status, health) : null;
    const isChosen = (list.filters.health ?? "") === health;
    if (amount === 0 && !isChosen && health !== "up") return null;
    return h(
      "button",
      { key: health, class: health === "down" ? "bad" : null, "aria-pressed": isChosen, onclick: () => list.filter({ health }) },
      health ? `${count(amount)} ${health}` : "all",
    );
  });
}

export function targets(list, status) {
  if (!list.items.length) return empty(list.isFiltered ? "No target matches." : "No target has been discovered yet.");
  const isSample = list.filters.health === "dropped" && !list.filters.search && list.total < targetCount(status, "dropped");
  return [
    table(HEADINGS, list.items.map((target) => list.row(target.id, target.url, cells(target, status.time), () => details(target)))),
    list.pager(),
    isSample && empty("Dropped targets are all counted, but only a few of each job are kept to look at."),
  ];
}

function cells(target, now) {
  const last = target.last_scrape;
  const labels = Object.entries(target.labels).filter(([name]) => name !== "job" && name !== "instance");
  return [
    h("td", null, badge(target.health)),
    h("td", null, h("code", null, target.url), problem("bad", target.error)),
    h("td.wide", null, target.job),
    h("td.wide.clipped", null, chips(labels.slice(0, MAX_CHIPS))),
    h("td.figure", null, last ? `${span(now - last.time)} ago` : "–"),
    h("td.figure.wide", null, last ? took(last.duration) : "–"),
    h("td.figure.wide", null, last ? count(last.points) : "–"),
  ];
}

function details({ discovered_labels: before, labels: after, health, error, job, receiver }) {
  const isInternal = (name) => name.startsWith("__");
  const names = [...new Set([...Object.keys(after), ...Object.keys(before)])];
  const value = (labels, name) => (Object.hasOwn(labels, name) ? labels[name] : null);
  const row = (name) => {
    const [old, now] = [value(before, name), value(after, name)];
    return h(
      "tr",
      { key: name },
      h("td", { class: now === null ? "muted" : null }, name),
      h("td", null, old ?? h("span.muted", null, "–")),
      h("td", null, now === null ? h("span.muted", null, "–") : h("span", { class: now === old ? null : "changed" }, now)),
    );
  };
  const rows = [...names.filter((name) => !isInternal(name)), ...names.filter(isInternal)].map(row);
  const dropReason = health === "dropped" && !error ? " Its relabel_configs dropped this target." : "";
  return [
    h("p.note", null, `Job ${job} of ${receiver}.${dropReason}`),
    h("div.inner.mono", null, table([["Label"], ["Before relabelling"], ["After"]], h("tbody", null, rows))),
  ];
}
