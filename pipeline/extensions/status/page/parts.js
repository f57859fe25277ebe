// Widgets that several sections share.

import { h } from "./dom.js";

const TONES = { up: "good", live: "good", down: "bad", error: "bad", held: "warn", warning: "warn", firing: "bad" };

export const badge = (state) => h("span.badge", { class: TONES[state] }, state);
export const empty = (text) => h("p.empty", null, text);
export const problem = (tone, text) => text && h("div.problem", { class: tone }, text);

export const chips = (pairs) =>
  h("div.chips", null, pairs.map(([name, value]) => h("span.chip", { key: name }, h("span.muted", null, `${name}=`), value)));

// Each heading is its text and the classes of its column.
export function table(headings, rows) {
  const cells = headings.map(([text, classes]) => h("th", { class: classes, scope: "col" }, text));
  return h("table", null, h("thead", null, h("tr", null, cells)), rows);
}
