// Polls the collector every two seconds while the page is visible, and renders the result.

import { h, render } from "./dom.js";
import { alerts, evaluations } from "./evaluations.js";
import { clock, span } from "./format.js";
import { graph } from "./graph.js";
import { get, List } from "./list.js";
import { queries } from "./queries.js";
import { Rates } from "./rates.js";
import { queues, rules, warnings } from "./sections.js";
import { healthFilters, targets } from "./targets.js";

const [POLL_INTERVAL, FIRST_POLL_INTERVAL, SEARCH_DEBOUNCE] = [2000, 1000, 200];
const GRAPH_PADDING = 32;

const find = (selector) => document.querySelector(selector);
const rates = new Rates();
const lists = {
  queries: new List("queries", 10, changed),
  alerts: new List("alerts", 10, changed),
  evaluations: new List("evaluations", 25, changed),
  targets: new List("targets", 25, changed),
  rules: new List("rules", 25, changed),
};
const seriesLists = new Map(); // The series of each expanded query, by its id.
let status = null;
let showsAllWarnings = false;
let timer = null;
let isPolling = false;

async function load(list) {
  await list.load();
  if (list !== lists.queries) return;
  const open = list.items.filter(({ id }) => list.open.has(id));
  await Promise.all(open.map(({ id }) => loadSeries(id)));
}

async function loadSeries(query) {
  const list = seriesLists.get(query) ?? new List("series", 10, changed, { query });
  try {
    await list.load();
    seriesLists.set(query, list);
  } catch (error) {
    if (error.status !== 400) throw error; // The query has just expired in the scaler.
  }
}

async function changed(list) {
  draw();
  await load(list).then(draw, showConnection);
}

async function poll() {
  clearTimeout(timer);
  if (document.hidden || isPolling) return;
  const pause = status ? POLL_INTERVAL : FIRST_POLL_INTERVAL;
  isPolling = true;
  try {
    const [fresh] = await Promise.all([get("status"), ...Object.values(lists).map(load)]);
    status = fresh;
    rates.add(status);
    draw();
    showConnection(null);
  } catch (error) {
    showConnection(error);
  }
  isPolling = false;
  timer = setTimeout(poll, pause);
}

function showConnection(error) {
  const cause = error?.status ? `: ${error.message}` : "";
  const age = status ? ` This is how it was at ${clock(status.time)}.` : "";
  document.body.classList.toggle("stale", Boolean(error));
  find("#unreachable").hidden = !error;
  render(find("#unreachable"), error && `The collector cannot be reached${cause}.${age} Trying again.`);
  render(find("#connection"), error ? "Unreachable" : "Live");
  const mark = error ? "Unreachable · " : status.warnings.length ? `(${status.warnings.length}) ` : "";
  document.title = `${mark}otel-pipeline · ${location.host}`;
}

function draw() {
  if (!status) return;
  const queued = status.components.filter((one) => one.queue);
  const hasScaler = status.components.some((one) => one.answers_queries);
  show("warnings", true, () => warnings(status.warnings, showsAllWarnings, toggleWarnings));
  show("pipeline", true, (content) => graph(status, rates, content.clientWidth - GRAPH_PADDING));
  show("queries", hasScaler, () => queries(lists.queries, seriesLists, status.time));
  show("alerts", hasRows("alerts"), () => alerts(lists.alerts, status.time));
  show("evaluations", hasRows("evaluations"), () => evaluations(lists.evaluations, status.time));
  show("targets", status.jobs.length > 0, () => targets(lists.targets, status));
  show("rules", hasRows("rules"), () => rules(lists.rules));
  show("queues", queued.length > 0, () => queues(queued));
  render(find("#targets .filters"), healthFilters(lists.targets, status));
  render(find("#pipeline .note"), rates.seconds ? `Rates over the last ${span(rates.seconds)}` : "Measuring rates");
  render(find("#version"), `Version ${status.version}`);
  const headings = [...document.querySelectorAll("section:not([hidden]) h2")];
  render(find("nav"), headings.map((one) => h("a", { href: `#${one.closest("section").id}` }, one.textContent)));
}

// A list stays visible while a search hides all its rows.
function hasRows(id) {
  return lists[id].total > 0 || Boolean(find(`#${id} input`).value) || lists[id].isFiltered;
}

function show(id, isWanted, view) {
  const content = find(`#${id} .content`);
  find(`#${id}`).hidden = !isWanted;
  render(content, isWanted && view(content));
}

function toggleWarnings() {
  showsAllWarnings = !showsAllWarnings;
  draw();
}

for (const [id, list] of Object.entries(lists)) {
  let typing = null;
  find(`#${id} input`).addEventListener("input", ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => list.filter({ search: target.value }), SEARCH_DEBOUNCE);
  });
}
document.addEventListener("visibilitychange", poll);
addEventListener("resize", draw);
poll();
