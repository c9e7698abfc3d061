/** Plain words about the sketch, and about one key in it. */

import type { Sketch } from "../host/types";
import type { Verdict } from "../ui/dom";
import * as format from "../ui/format";
import type { Finding } from "./excerpts";

/** Counts halve every 20 s, so a steady key's count is about this many seconds of its traffic. */
const SECONDS_IN_A_COUNT = 30;

/** A full table is normal under a long tail. It is too small only if nearly hot keys lose cells. */
export function sizeVerdict(sketch: Sketch): Verdict {
  const { width, bar, used_cells, full_buckets, crowded_buckets, takeovers } = sketch;
  const share = (buckets: number) => format.percent(buckets, width);
  const tooSmall = (why: string): Verdict => {
    const advice = `Try --hot-width ${Math.min(4 * width, 2 ** 20)}.`;
    return { tone: "warning", headline: "Too small", detail: `${why} ${advice}` };
  };
  if (crowded_buckets > 0.1 * width) {
    return tooSmall(`In ${share(crowded_buckets)} of buckets, every cell holds a nearly hot key.`);
  }
  if (takeovers > 0.5 * width && bar < SECONDS_IN_A_COUNT) {
    return tooSmall("Cells change hands sooner than a barely hot key comes back.");
  }
  const detail =
    full_buckets < width / 2
      ? `${share(width - full_buckets)} of buckets have a free cell.`
      : "Most buckets are full, but the keys that lose their cells are far from hot.";
  if (used_cells > 0) return { tone: "good", headline: "Large enough", detail };
  return { tone: "good", headline: "Large enough", detail: "Every cell is free." };
}

export function keyVerdict({ place, estimate = 0, contents }: Finding, sketch: Sketch): Verdict {
  const [count, bar] = [format.count(estimate), format.count(sketch.bar)];
  const [k, minimum] = [format.count(sketch.k), format.count(sketch.min_count)];
  const cold = (detail: string): Verdict => ({ tone: "plain", headline: "Not hot", detail });
  switch (place) {
    case "hot": {
      const detail = `It is in the top ${k}, and its count of ${count} meets the minimum of ${minimum}.`;
      return { tone: "warning", headline: "Hot", detail };
    }
    case "listed":
      return cold(
        `It is in the top ${k}, but its count of ${count} is below the minimum of ${minimum}.`,
      );
    case "runner-up":
      return cold(`It is a runner-up, counted exactly. It has ${count} and needs ${bar}.`);
    case "cell":
      return cold(`A cell with its fingerprint has counted ${count}. It needs ${bar}.`);
    default:
      return cold(
        contents.counts.includes(0)
          ? "Its bucket has room but no cell for it: it has not been asked for lately."
          : "It holds no cell in its bucket, which is full: it is unused, or too rare to win one.",
      );
  }
}
