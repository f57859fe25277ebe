// Puts the components in columns from left to right, and in rows so that few edges cross.

import { sum } from "./format.js";
import { keyOf } from "./rates.js";

export function layOut({ components, pipelines }) {
  const nodes = new Map();
  const edges = [];
  // A connector has a node for each pair of signals, so one id in a pipeline may stand for several nodes.
  const nodesOf = (kind, id, name) => {
    const signalOf = (one) => (kind === "receiver" && one.to_signal) || one.signal;
    const fits = (one) => (kind === "processor" ? one.pipeline === name : one.kind === kind || one.kind === "connector");
    const found = components.filter((one) => one.id === id && fits(one) && signalOf(one) === name.split("/")[0]);
    return found.map((component) => {
      const key = keyOf(component);
      if (!nodes.has(key)) nodes.set(key, { key, component, sources: [] });
      return nodes.get(key);
    });
  };
  for (const [name, route] of Object.entries(pipelines)) {
    const steps = [
      route.receivers.flatMap((id) => nodesOf("receiver", id, name)),
      ...route.processors.map((id) => nodesOf("processor", id, name)),
      route.exporters.flatMap((id) => nodesOf("exporter", id, name)),
    ]; // A step may be empty in the middle of a reload.
    steps.slice(1).forEach((step, index) => {
      for (const to of step) {
        for (const from of steps[index]) {
          to.sources.push(from);
          edges.push({ from, to, pipeline: name });
        }
      }
    });
  }
  const columns = assignColumns([...nodes.values()], edges);
  const rows = assignRows(columns);
  return { nodes: [...nodes.values()], edges, columns: columns.length, rows };
}

// An edge that passes a column gets a slot there, so that it runs through no component.
function assignColumns(nodes, edges) {
  const columnOf = (node) => (node.column ??= Math.max(-1, ...node.sources.map(columnOf)) + 1);
  const columns = Array.from({ length: Math.max(-1, ...nodes.map(columnOf)) + 1 }, () => []);
  for (const node of nodes) {
    node.predecessors = [];
    columns[node.column].push(node);
  }
  for (const edge of edges) {
    edge.slots = [edge.from];
    for (let column = edge.from.column + 1; column < edge.to.column; column++) {
      edge.slots.push({ column, predecessors: [edge.slots.at(-1)] });
      columns[column].push(edge.slots.at(-1));
    }
    edge.to.predecessors.push(edge.slots.at(-1));
    edge.slots.push(edge.to);
  }
  return columns;
}

function assignRows(columns) {
  const preferredRow = (slot) => (slot.predecessors.length ? sum(slot.predecessors.map((one) => one.row)) / slot.predecessors.length : 0);
  const rows = Math.max(0, ...columns.map((column) => column.length));
  for (const column of columns) {
    let free = 0;
    column.sort((first, second) => preferredRow(first) - preferredRow(second));
    column.forEach((slot, index) => {
      slot.row = Math.min(Math.max(free, preferredRow(slot)), rows - (column.length - index));
      free = slot.row + 1;
    });
  }
  return rows;
}
