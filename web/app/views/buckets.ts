/** The map of the sketch: one tile for each bucket, coloured by the highest count in it. */

import type { Sketch } from "../model/sketch";
import { byId, setText } from "../ui/dom";
import * as format from "../ui/format";
import { describeBucket } from "./bucket-details";
import { Grid } from "./bucket-grid";

/** The `min-height` of `.map`. */
const HEIGHT_PX = 279;
/** The scale ends no lower than this, so that a quiet sketch looks cold. */
const LOWEST_TOP = 100;

export class BucketsView {
  readonly #frame = byId("map");
  readonly #canvas = byId("buckets", HTMLCanvasElement);
  readonly #cursor = byId("bucket-cursor");
  readonly #details = byId("bucket-details");
  #sketch: Sketch | undefined;
  #grid: Grid | undefined;
  #selected: number | null = null;

  constructor() {
    const point = (event: PointerEvent) => {
      const [x, y] = [event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio];
      this.select(this.#grid?.bucketAt(x, y) ?? null);
    };
    this.#canvas.addEventListener("pointermove", point);
    this.#canvas.addEventListener("pointerdown", point);
    this.#canvas.addEventListener("pointerleave", (event) => {
      // A finger leaves as soon as it lifts, before anything could be read.
      if (event.pointerType !== "touch") this.select(null);
    });
    this.#canvas.addEventListener("focus", () => {
      this.select(this.#selected ?? this.#sketch?.leaders[0]?.bucket ?? 0);
    });
    this.#canvas.addEventListener("blur", () => this.select(null));
    this.#canvas.addEventListener("keydown", (event) => this.#onKey(event));
    // Painting sets the frame's height, which an observer's own callback must not do.
    new ResizeObserver(() => requestAnimationFrame(() => this.repaint())).observe(this.#frame);
  }

  show(sketch: Sketch): void {
    this.#sketch = sketch;
    const { width, depth } = sketch.settings;
    const used = sketch.buckets.counts.reduce((sum, count) => sum + Math.sign(count), 0);
    setText(byId("shape"), `${format.count(width)} buckets of ${depth} cells`);
    setText(byId("occupancy"), `${format.percent(used, width * depth)} of cells in use`);
    this.repaint();
  }

  repaint(): void {
    const width = this.#frame.clientWidth * devicePixelRatio;
    if (!this.#sketch || width === 0) return;
    const counts = highestCounts(this.#sketch);
    const top = counts.reduce((highest, count) => Math.max(highest, count), LOWEST_TOP);
    this.#grid = new Grid(counts.length, width, HEIGHT_PX * devicePixelRatio);

    const image = this.#grid.paint(counts, top);
    this.#canvas.width = image.width;
    this.#canvas.height = image.height;
    this.#canvas.style.width = `${image.width / devicePixelRatio}px`;
    this.#canvas.getContext("2d")?.putImageData(image, 0, 0);
    setText(byId("scale-top"), format.compact(top));
    this.select(this.#selected);
  }

  /** Marks a bucket and lists its contents; `null` clears the mark. */
  select(bucket: number | null): void {
    const [sketch, grid] = [this.#sketch, this.#grid];
    const valid = sketch && grid && bucket !== null && bucket < grid.buckets;
    this.#selected = valid ? bucket : null;
    this.#cursor.hidden = !valid;
    this.#details.hidden = !valid;
    if (!valid) return;

    const corner = grid.corner(bucket);
    const side = grid.pitch / devicePixelRatio;
    const x = this.#canvas.offsetLeft + corner.x / devicePixelRatio;
    const y = this.#canvas.offsetTop + corner.y / devicePixelRatio;
    place(this.#cursor, x, y);
    this.#cursor.style.width = `${side}px`;

    // Beside the tile where there is room, and otherwise above it.
    this.#details.replaceChildren(...describeBucket(sketch, bucket));
    const { offsetWidth: width, offsetHeight: height } = this.#details;
    const { clientWidth: frameWidth, clientHeight: frameHeight } = this.#frame;
    const beside = [x + side + 10, x - width - 10].find(
      (at) => at >= 0 && at + width <= frameWidth,
    );
    if (beside === undefined) place(this.#details, (frameWidth - width) / 2, y - height - 10);
    else place(this.#details, beside, Math.min(y, frameHeight - height));
  }

  #onKey(event: KeyboardEvent): void {
    if (event.key === "Escape") this.select(null);
    if (!this.#grid) return;
    const { columns, buckets } = this.#grid;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const next = this.#selected === null ? 0 : this.#selected + step;
    if (next >= 0 && next < buckets) this.select(next);
  }
}

/** For each bucket, the highest count among its cells and its entries in the ledger. */
function highestCounts({ settings, buckets }: Sketch): Float64Array {
  const highest = new Float64Array(settings.width);
  const raise = (bucket: number, count: number) => {
    highest[bucket] = Math.max(highest[bucket] ?? 0, count);
  };
  buckets.counts.forEach((count, cell) => {
    raise(Math.floor(cell / settings.depth), count);
  });
  buckets.ledger.buckets.forEach((bucket, entry) => {
    raise(bucket, buckets.ledger.counts[entry] ?? 0);
  });
  return highest;
}

function place(target: HTMLElement, x: number, y: number): void {
  target.style.left = `${x}px`;
  target.style.top = `${y}px`;
}
