// Computes rates from the collector's totals, over a window long enough to include a slow scrape.

import { sum } from "./format.js";

const WINDOW = 60;

export const keyOf = ({ kind, id, signal, pipeline, to_signal: to }) => `${kind} ${id} ${signal} ${pipeline ?? to ?? ""}`;

export class Rates {
  #samples = [];

  add(status) {
    const totals = new Map(
      status.components.map((one) => [
        keyOf(one),
        { out: one.points_out, held: one.points_held, dropped: sum(Object.values(one.points_dropped)) },
      ]),
    );
    const sample = { time: status.time, totals, shape: JSON.stringify(status.pipelines) };
    if (this.#samples.length && !continues(this.#samples.at(-1), sample)) this.#samples = [];
    this.#samples.push(sample);
    while (this.#samples.length > 2 && sample.time - this.#samples[1].time >= WINDOW) this.#samples.shift();
  }

  get seconds() {
    return this.#samples.length ? this.#samples.at(-1).time - this.#samples[0].time : 0;
  }

  // Per second; null until there are two samples.
  of(key, total) {
    const [first, last] = [this.#samples[0], this.#samples.at(-1)].map((sample) => sample.totals.get(key));
    return this.seconds && first && last ? (last[total] - first[total]) / this.seconds : null;
  }
}

// Samples are not comparable across a restart, a reload that replaces a component, or a long time in a hidden tab.
function continues(before, after) {
  const gap = after.time - before.time;
  const hasFallen = [...after.totals].some(([key, now]) => now.out < before.totals.get(key)?.out);
  return gap >= 0 && gap < WINDOW && before.shape === after.shape && !hasFallen;
}
