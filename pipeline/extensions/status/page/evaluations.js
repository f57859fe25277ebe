// The recording and alerting rules of `rules` connectors, and their alerts.

import { h } from "./dom.js";
import { count, number, span } from "./format.js";
import { badge, chips, empty, problem, table } from "./parts.js";

export function alerts(list, now) {
  if (!list.items.length) return empty("No alert matches.");
  const row = ({ id, state, labels: { alertname, ...labels }, annotations, value, active_since }) =>
    h(
      "tr",
      { key: id },
      h("td", null, badge(state)),
      h("td", null, h("strong", null, alertname), chips(Object.entries(labels)), Object.values(annotations).map((text) => h("div.note", null, text))),
      h("td.figure", null, number(value)),
      h("td.figure.wide", null, span(now - active_since)),
    );
  const headings = [["State", "state"], ["Alert"], ["Value", "figure"], ["Active for", "figure large wide"]];
  return [table(headings, h("tbody", null, list.items.map(row))), list.pager()];
}

export function evaluations(list, now) {
  if (!list.items.length) return empty("No rule matches.");
  const row = (rule) =>
    h(
      "tr",
      null,
      h(
        "td",
        null,
        h("div", null, h("strong", null, rule.name)),
        h("code", null, rule.expression),
        h("div.note", null, `${rule.kind} · group ${rule.group} · ${rule.place}`),
        problem("bad", rule.error),
        problem("warn", rule.waiting && `It waits: ${rule.waiting}`),
        rule.warnings.map((text) => problem("warn", text)),
      ),
      h("td.figure", null, count(rule.series)),
      h("td.figure.wide", null, rule.evaluated_at === null ? "–" : `${span(now - rule.evaluated_at)} ago`),
    );
  const headings = [["Rule"], ["Series", "figure"], ["Evaluated", "figure large wide"]];
  return [table(headings, h("tbody", null, list.items.map(row))), list.pager()];
}
