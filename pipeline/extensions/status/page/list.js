// The state of a paged list: its filters, its page, and which rows are expanded.

import { h } from "./dom.js";
import { count } from "./format.js";

const TIMEOUT = 10_000;

export async function get(route, parameters = {}) {
  // Build on the origin, because a browser refuses to fetch relative to a URL that contains a password.
  const url = new URL(`api/${route}?${new URLSearchParams(parameters)}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT) });
  if (!response.ok) throw Object.assign(new Error(`it answers with status ${response.status}`), { status: response.status });
  return response.json();
}

export class List {
  total = 0;
  items = [];
  open = new Set();
  #offset = 0;
  #requests = 0;

  constructor(route, limit, onChange, filters = {}) {
    Object.assign(this, { route, limit, onChange, filters });
  }

  get isFiltered() {
    return Boolean(this.filters.search || this.filters.health);
  }

  async load() {
    const request = ++this.#requests;
    const { total, items } = await get(this.route, { ...this.filters, offset: this.#offset, limit: this.limit });
    if (request !== this.#requests) return; // A later request has superseded this one.
    if (this.#offset && !items.length) {
      this.#offset = Math.max(0, Math.ceil(total / this.limit) - 1) * this.limit;
      return this.load();
    }
    Object.assign(this, { total, items });
  }

  filter(filters) {
    Object.assign(this.filters, filters);
    this.#turnTo(0);
  }

  // Renders a row that expands on a click to show its details.
  row(id, name, cells, details) {
    const isOpen = this.open.has(id);
    const toggle = (event) => {
      if (!getSelection().isCollapsed && !event.target.closest("button")) return; // The user is selecting text.
      this.open[isOpen ? "delete" : "add"](id);
      this.onChange(this);
    };
    const button = h("button.toggle", { "aria-expanded": isOpen, "aria-label": `Details of ${name}` });
    return h(
      "tbody",
      { key: id },
      h("tr.opens", { onclick: toggle }, h("td.handle", null, button), cells),
      isOpen && h("tr.details", null, h("td", { colspan: cells.length + 1 }, details())),
    );
  }

  pager() {
    if (this.total <= this.limit) return null;
    const end = Math.min(this.#offset + this.limit, this.total);
    const button = (text, offset, isEnabled) =>
      h("button", { "aria-disabled": !isEnabled, onclick: () => isEnabled && this.#turnTo(offset) }, text);
    return h(
      "div.pager",
      { key: "pager" },
      h("span", null, `${count(this.#offset + 1)}–${count(end)} of ${count(this.total)}`),
      button("Previous", this.#offset - this.limit, this.#offset > 0),
      button("Next", end, end < this.total),
    );
  }

  #turnTo(offset) {
    this.#offset = offset;
    this.onChange(this);
  }
}
