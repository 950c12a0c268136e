// The share of the predictions that each class had, over time.

import { chart, spans, sum, uPlot } from "./charts.js";
import { $, fill, h } from "./dom.js";
import { byName, clock, percent } from "./format.js";
import { classColour, named } from "./palette.js";
import { colour, faded } from "./theme.js";

const BARS = 24;
const SHOWN = 11; // a class for each colour, and no answer; the others are one more layer
const OTHERS = -2;

let layers = []; // from the top down, as they are painted
let bars = [];
let nameOf;

const share = (ticks, number) =>
  sum(ticks, (tick) => tick.mix[number] ?? 0) / sum(ticks, (tick) => tick.points);

function legend(at) {
  const ticks = bars[at]?.ticks.length ? bars[at].ticks : bars.flatMap((bar) => bar.ticks);
  const entries = layers.filter((number) => number !== OTHERS).reverse();
  const rest = 1 - sum(entries, (number) => share(ticks, number));
  const entry = (name, part) => h("li", {}, name, h("span", { class: "muted" }, percent(part)));
  fill(
    $("mix-legend"),
    entries
      .filter((number) => number >= 0 || share(ticks, number) > 0.005)
      .map((number) => entry(named(number, nameOf(number)), share(ticks, number))),
    ticks.length > 0 && rest > 0.005 && entry([h("span", { class: "swatch others" }), "Others"], rest),
  );
}

const axis = {
  stroke: () => colour("muted"),
  font: `11px ${getComputedStyle(document.body).fontFamily}`,
  grid: { show: false },
  ticks: { show: false },
};
const paint = (layer) =>
  layers[layer] === OTHERS ? faded(colour("muted"), 0.3) : classColour(layers[layer] ?? -1);
const plot = chart(
  $("mix"),
  {
    padding: [8, 14, 0, 0],
    scales: {
      x: { range: (_, from, to) => [from - bars[0]?.length / 2, to + bars[0]?.length / 2] },
      y: { range: [0, 1] },
    },
    axes: [
      { ...axis, size: 26, space: 90, values: (_, times) => times.map(clock) },
      { ...axis, size: 44, splits: [0, 0.5, 1], values: (_, parts) => parts.map(percent) },
    ],
    series: [
      {},
      ...Array.from({ length: SHOWN + 1 }, (_, layer) => ({
        paths: uPlot.paths.bars({ size: [0.88, Infinity] }),
        fill: () => paint(layer),
        stroke: () => colour("card"),
        width: 0.5,
        points: { show: false },
      })),
    ],
  },
  legend,
);

export function showMix(status, names) {
  [bars, nameOf] = [spans(status, BARS), names];
  const totals = new Map();
  for (const [number, count] of status.ticks.flatMap((tick) => Object.entries(tick.mix))) {
    totals.set(+number, (totals.get(+number) ?? 0) + count);
  }
  const commonest = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
  const shown = [...Map.groupBy(commonest, classColour).values()].map(([first]) => first);
  layers = [OTHERS, ...shown.sort(byName(nameOf)).reverse()];
  const height = (ticks, layer) =>
    layer ? sum(layers.slice(layer), (number) => share(ticks, number)) : 1;
  plot.setData([
    bars.map((bar) => bar.time),
    ...plot.series
      .slice(1)
      .map((_, layer) =>
        bars.map(({ ticks }) => (ticks.length && layer in layers ? height(ticks, layer) : null)),
      ),
  ]);
  $("mix-empty").hidden = bars.length > 0;
  legend(plot.cursor.idx);
}
