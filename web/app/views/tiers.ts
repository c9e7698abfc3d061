/** Reads per second over time, stacked by the tier that answered. */

import uPlot from "uplot";
import type { Tier } from "../host/api";
import { HISTORY_MS, type Point } from "../model/traffic";
import { byId, element, setText } from "../ui/dom";
import * as format from "../ui/format";
import { cssColour } from "../ui/theme";

/** From the bottom of the stack up. The database lies on the axis, where it is easiest to read. */
const STACK: Tier[] = ["database", "stale", "l2", "l1"];
const NAMES: [Tier, string][] = [
  ["l1", "L1 memory"],
  ["l2", "L2 Redis"],
  ["database", "Database"],
  ["stale", "Stale"],
];
/** The time axis grows from this to the whole history. */
const SHORTEST_SPAN_MS = 30_000;
const HALF_A_LABEL_PX = 26;

export class TiersView {
  readonly #frame = byId("timeline");
  readonly #legend = NAMES.map(([tier, name]) => ({
    tier,
    name: element("dt", "", name),
    rate: element("dd", "figure"),
    share: element("dd", "note"),
  }));
  readonly #plot: uPlot;
  #points: Point[] = [];
  #hasRedis = true;

  constructor() {
    for (const { tier, name, rate, share } of this.#legend) {
      byId("tiers").append(element("div", tier, name, rate, share));
    }
    this.#plot = new uPlot(this.#options(), stack([]), this.#frame);
    new ResizeObserver(() => {
      const { clientWidth: width, clientHeight: height } = this.#frame;
      if (width > 0) this.#plot.setSize({ width, height });
    }).observe(this.#frame);
  }

  show(points: Point[], hasRedis: boolean): void {
    this.#points = points;
    this.#hasRedis = hasRedis;
    this.#plot.setData(stack(points));
    this.#showLegend(this.#plot.cursor.idx);
  }

  repaint(): void {
    this.#plot.redraw(true, true);
  }

  /** The figures under the pointer, or else the latest. */
  #showLegend(pointedAt: number | null | undefined): void {
    const pointed = this.#points[pointedAt ?? -1];
    const rates = (pointed ?? this.#points.at(-1))?.rates;
    setText(
      byId("tiers-moment"),
      `Per second${pointed ? `, at ${format.time(pointed.atMs)}` : ""}`,
    );
    for (const { tier, rate, share } of this.#legend) {
      const unused = tier === "l2" && !this.#hasRedis;
      const part = rates?.reads ? format.percent(rates[tier], rates.reads) : format.UNKNOWN;
      setText(rate, format.rate(unused ? undefined : rates?.[tier]));
      setText(share, unused ? "Not in use" : part);
    }
  }

  #options(): uPlot.Options {
    const axis: uPlot.Axis = {
      stroke: () => cssColour("--muted"),
      font: `11px ${getComputedStyle(document.body).fontFamily}`,
      grid: { stroke: () => cssColour("--line"), width: 1 },
      ticks: { show: false },
    };
    const layers = STACK.toReversed().map(
      (tier): uPlot.Series => ({
        width: 0,
        stroke: () => cssColour(`--${tier}`),
        fill: () => cssColour(`--${tier}`),
        points: { show: false },
      }),
    );
    return {
      width: 300,
      height: 150,
      ms: 1,
      padding: [8, 4, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
      scales: {
        x: {
          range: (_plot, first, last) => {
            const endMs = this.#points.at(-1)?.atMs ?? Date.now();
            const spanMs = Math.min(Math.max(last - first, SHORTEST_SPAN_MS), HISTORY_MS);
            return [endMs - (this.#points.length > 1 ? spanMs : SHORTEST_SPAN_MS), endMs];
          },
        },
        y: { range: (_plot, _lowest, highest) => [0, Math.max((highest ?? 0) * 1.1, 4)] },
      },
      axes: [
        { ...axis, size: 24, space: 80, values: timeLabels },
        { ...axis, size: 40, space: 28, values: (_plot, ticks) => ticks.map(format.compact) },
      ],
      series: [{}, ...layers],
      hooks: { setCursor: [(plot) => this.#showLegend(plot.cursor.idx)] },
    };
  }
}

/** Running sums, tallest first, so that each layer paints over the lower part of the one before. */
function stack(points: Point[]): uPlot.AlignedData {
  const layers = STACK.map((_, height) => {
    const tiers = STACK.slice(0, height + 1);
    return points.map(({ rates }) =>
      rates ? tiers.reduce((sum, tier) => sum + rates[tier], 0) : null,
    );
  });
  return [points.map((point) => point.atMs), ...layers.reverse()];
}

/** A label that the right edge would cut is left out. */
function timeLabels(plot: uPlot, ticks: number[]): string[] {
  const { min, max } = plot.scales.x ?? {};
  const msPerPx = ((max ?? 0) - (min ?? 0)) / plot.width;
  const lastMs = (max ?? 0) - HALF_A_LABEL_PX * msPerPx;
  return ticks.map((atMs) => (atMs <= lastMs ? format.time(atMs) : ""));
}
