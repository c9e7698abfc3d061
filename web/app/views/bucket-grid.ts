/** Where each bucket lies on the canvas, and painting it there. Lengths are in device pixels. */

import { colour, type Rgb } from "../ui/theme";

const RAMP = ["--heat-0", "--heat-1", "--heat-2", "--heat-3", "--heat-4"];
const SHADES = 64;

/** Square tiles in reading order, as large as fits. If single pixels do not fit, it grows taller. */
export class Grid {
  readonly buckets: number;
  readonly columns: number;
  readonly rows: number;
  /** From one tile to the next. */
  readonly pitch: number;

  constructor(buckets: number, width: number, height: number) {
    const columnsAt = (pitch: number) => Math.max(Math.floor(width / pitch), 1);
    let pitch = Math.max(Math.floor(Math.sqrt((width * height) / buckets)), 1);
    while (pitch > 1 && Math.ceil(buckets / columnsAt(pitch)) * pitch > height) pitch -= 1;
    this.buckets = buckets;
    this.pitch = pitch;
    this.columns = columnsAt(pitch);
    this.rows = Math.ceil(buckets / this.columns);
  }

  corner(bucket: number): { x: number; y: number } {
    const row = Math.floor(bucket / this.columns);
    return { x: (bucket % this.columns) * this.pitch, y: row * this.pitch };
  }

  bucketAt(x: number, y: number): number | null {
    const column = Math.floor(x / this.pitch);
    const bucket = Math.floor(y / this.pitch) * this.columns + column;
    const inside = column >= 0 && column < this.columns && bucket >= 0 && bucket < this.buckets;
    return inside ? bucket : null;
  }

  /** One count for each bucket, on a logarithmic scale from 1 to `highest`. */
  paint(counts: Float64Array, highest: number): ImageData {
    const image = new ImageData(this.columns * this.pitch, this.rows * this.pitch);
    const pixels = new Uint32Array(image.data.buffer);
    const empty = pixel(colour("--heat-empty"));
    const shades = ramp();
    const scale = (SHADES - 1) / Math.log(highest);
    const side = this.pitch - (this.pitch >= 16 ? 2 : this.pitch >= 4 ? 1 : 0);

    counts.forEach((count, bucket) => {
      const shade = shades[Math.round(Math.log(count) * scale)] ?? empty;
      const { x, y } = this.corner(bucket);
      for (let line = y; line < y + side; line += 1) {
        const start = line * image.width + x;
        pixels.fill(shade, start, start + side);
      }
    });
    return image;
  }
}

function ramp(): number[] {
  const stops = RAMP.map(colour);
  return Array.from({ length: SHADES }, (_, shade) => {
    const position = (shade / (SHADES - 1)) * (stops.length - 1);
    const channel = (index: 0 | 1 | 2) => {
      const from = stops[Math.floor(position)]?.[index] ?? 0;
      const to = stops[Math.ceil(position)]?.[index] ?? 0;
      return Math.round(from + (to - from) * (position % 1));
    };
    return pixel([channel(0), channel(1), channel(2)]);
  });
}

/** RGBA bytes as one little-endian word. */
function pixel([red, green, blue]: Rgb): number {
  return (0xff << 24) | (blue << 16) | (green << 8) | red;
}
