/** Reads a second, stacked by the tier that answered, with errors and the p99. */

import uPlot from "uplot";
import type { Point } from "../host/types";
import { byId, element, setText } from "../ui/dom";
import * as format from "../ui/format";
import { cssColour } from "../ui/theme";

export const HISTORY_MS = 15 * 60_000;
/** The time axis grows from this to the whole history. */
const SHORTEST_SPAN_MS = 60_000;
/** Points further apart than this have a gap between them. */
const GAP_MS = 5000;

const [L1, L2, DATABASE, STALE, ERRORS, P99, EDGE] = [1, 2, 3, 4, 6, 7, 8] as const;
/** From the top down. The database lies on the axis, where it is easiest to read. */
const STACK = [EDGE, L1, L2, STALE, DATABASE];
const LEGEND = [
  { column: EDGE, colour: "edge", name: "Edge" },
  { column: L1, colour: "l1", name: "L1" },
  { column: L2, colour: "l2", name: "L2" },
  { column: DATABASE, colour: "database", name: "Database" },
  { column: STALE, colour: "stale", name: "Stale" },
  { column: ERRORS, colour: "bad", name: "Errors" },
  { column: P99, colour: "text", name: "p99" },
] as const;

export class Timeline {
  readonly #frame = byId("timeline");
  readonly #legend = LEGEND.map((entry) => ({ ...entry, figure: element("dd", "figure") }));
  readonly #marker = element("div", "marker");
  readonly #plot: uPlot;
  /** `undefined` breaks the lines. */
  #points: (Point | undefined)[] = [];
  #current: Point | undefined;
  #heldMs: number | undefined;
  #hasRedis = true;

  constructor(hold: (atMs: number) => void) {
    for (const { colour, name, figure } of this.#legend) {
      byId("legend").append(element("div", colour, element("dt", "", name), figure));
    }
    this.#plot = new uPlot(this.#options(), columns([]), this.#frame);
    this.#plot.over.append(this.#marker);
    this.#plot.over.addEventListener("click", ({ offsetX }) => {
      const point = this.#points[this.#plot.posToIdx(offsetX)];
      if (point) hold(point[0]);
    });
    new ResizeObserver(() => {
      const { clientWidth: width, clientHeight: height } = this.#frame;
      if (width > 0) this.#plot.setSize({ width, height });
    }).observe(this.#frame);
  }

  show(points: Point[], current: Point | undefined, heldMs: number | undefined, redis: boolean) {
    this.#points = points.flatMap((point, index) =>
      point[0] - (points[index - 1] ?? point)[0] > GAP_MS ? [undefined, point] : [point],
    );
    [this.#current, this.#heldMs, this.#hasRedis] = [current, heldMs, redis];
    byId("legend").classList.toggle(
      "has-edge",
      points.some((point) => point[EDGE] > 0),
    );
    this.#plot.setData(columns(this.#points));
    this.#showLegend();
  }

  repaint(): void {
    this.#plot.redraw(true, true);
  }

  /** The figures under the pointer, or else those of the page's moment. */
  #showLegend(): void {
    const pointed = this.#points[this.#plot.cursor.idx ?? -1];
    const point = pointed ?? this.#current;
    setText(byId("timeline-note"), `Per second${pointed ? `, at ${format.time(pointed[0])}` : ""}`);
    for (const { column, figure } of this.#legend) {
      if (column === P99) setText(figure, format.milliseconds(point?.[P99]));
      else
        setText(
          figure,
          format.rate(column === L2 && !this.#hasRedis ? undefined : point?.[column]),
        );
    }
  }

  #options(): uPlot.Options {
    const axis: uPlot.Axis = {
      stroke: () => cssColour("--muted"),
      font: `11px ${getComputedStyle(document.body).fontFamily}`,
      grid: { stroke: () => cssColour("--line"), width: 1 },
      ticks: { show: false },
    };
    const line = (colour: string, width: number): uPlot.Series => ({
      width,
      stroke: () => cssColour(`--${colour}`),
      points: { show: false },
    });
    const layer = (colour: string) => ({
      ...line(colour, 0),
      fill: () => cssColour(`--${colour}`),
    });
    const upTo = (least: number): uPlot.Scale => ({
      range: (_plot, _lowest, highest) => [0, Math.max((highest ?? 0) * 1.1, least)],
    });
    const range = (): [number, number] => {
      const endMs = this.#points.at(-1)?.[0] ?? Date.now();
      return [Math.min(this.#points[0]?.[0] ?? endMs, endMs - SHORTEST_SPAN_MS), endMs];
    };
    return {
      width: 300,
      height: 150,
      ms: 1,
      padding: [8, 0, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
      scales: { x: { range }, y: upTo(4), ms: upTo(1) },
      axes: [
        { ...axis, size: 24, space: 80, values: (_plot, ticks) => ticks.map(format.time) },
        { ...axis, size: 40, space: 28, values: (_plot, ticks) => ticks.map(format.compact) },
        {
          ...axis,
          scale: "ms",
          side: 1,
          size: 52,
          space: 28,
          grid: { show: false },
          values: (_plot, ticks) => ticks.map(format.milliseconds),
        },
      ],
      series: [
        {},
        ...["edge", "l1", "l2", "stale", "database"].map(layer),
        line("bad", 2),
        { ...line("text", 1), scale: "ms" },
      ],
      hooks: {
        setCursor: [() => this.#showLegend()],
        draw: [
          (plot) => {
            this.#marker.hidden = this.#heldMs === undefined;
            this.#marker.style.left = `${Math.max(plot.valToPos(this.#heldMs ?? 0, "x"), 0)}px`;
          },
        ],
      },
    };
  }
}

/** The layers are running sums, tallest first, so that each paints over the foot of the last. */
function columns(points: (Point | undefined)[]): uPlot.AlignedData {
  const column = (value: (point: Point) => number | null) =>
    points.map((p) => (p ? value(p) : null));
  const layers = STACK.map((_, depth) =>
    column((point) => STACK.slice(depth).reduce((sum: number, tier) => sum + point[tier], 0)),
  );
  // A line along the axis would look like errors where there are none.
  const errors = points.map((point, index) => {
    const near = points.slice(Math.max(index - 1, 0), index + 2).some((p) => p?.[ERRORS]);
    return point && near ? point[ERRORS] : null;
  });
  const times = points.map((point, index) => point?.[0] ?? (points[index - 1]?.[0] ?? 0) + 1);
  return [times, ...layers, errors, column((point) => point[P99])];
}
