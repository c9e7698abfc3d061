/** What one bucket holds, as the content of a tooltip. */

import type { Cells } from "thumbup-wasm";
import type { Sketch } from "../model/sketch";
import { element } from "../ui/dom";
import * as format from "../ui/format";

const MOST_LINES = 8;

interface Line {
  name: string;
  count: number;
}

export function describeBucket({ leaders, buckets, settings }: Sketch, bucket: number): Node[] {
  const { ledger } = buckets;
  const hot = leaders
    .filter((leader) => leader.bucket === bucket)
    .map(({ rank, label, count }) => ({ name: `#${rank} ${label}`, count }));
  const runnersUp = [...ledger.buckets.keys()]
    .filter((entry) => ledger.buckets[entry] === bucket && !ledger.hot[entry])
    .map((entry) => unnamed(ledger, entry));
  const cells = Array.from({ length: settings.depth }, (_, cell) => bucket * settings.depth + cell)
    .map((cell) => unnamed(buckets, cell))
    .filter(({ count }) => count > 0);

  return [
    element("h3", "", `Bucket ${format.count(bucket)}`),
    ...(hot.length > 0 ? section("Hot keys", hot) : []),
    ...(runnersUp.length > 0 ? section("Runners-up", runnersUp) : []),
    ...section(`${cells.length} of ${settings.depth} cells in use`, cells),
  ];
}

function unnamed({ fingerprints, counts }: Cells, index: number): Line {
  const hex = (fingerprints[index] ?? 0).toString(16).padStart(4, "0");
  return { name: `fingerprint ${hex}`, count: counts[index] ?? 0 };
}

function section(heading: string, lines: Line[]): Node[] {
  const shown = lines
    .toSorted((a, b) => b.count - a.count)
    .slice(0, MOST_LINES)
    .map(({ name, count }) =>
      element("p", "", element("code", "", name), element("b", "", format.count(count))),
    );
  const hidden = lines.length - shown.length;
  if (hidden > 0) shown.push(element("p", "", `and ${hidden} more`));
  return [element("h4", "", heading), ...shown];
}
