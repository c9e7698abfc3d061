/** The headline figures, and the host's set-up beside the page's title. */

import type { Stats } from "../host/api";
import type { Sketch } from "../model/sketch";
import { type Rates, totalReads } from "../model/traffic";
import { byId, element, setText } from "../ui/dom";
import * as format from "../ui/format";

export function showSummary(stats: Stats, rates: Rates | undefined, sketch: Sketch): void {
  const reads = totalReads(stats.reads);
  tile("reads", format.rate(rates?.reads), `${format.count(reads)} since start`);
  tile(
    "from-l1",
    rates ? format.percent(rates.l1, rates.reads) : format.UNKNOWN,
    reads > 0 ? `${format.percent(stats.reads.l1, reads)} since start` : "No reads yet",
  );
  tile("likes", format.rate(rates?.likes), `${format.count(stats.likes)} since start`);

  const dropped = stats.dropped_samples;
  tile(
    "hot",
    format.count(sketch.leaders.length),
    dropped > 0
      ? `${format.count(dropped)} samples dropped`
      : `of at most ${format.count(sketch.settings.k)}`,
  );
  byId("hot-note").classList.toggle("warning", dropped > 0);

  const setup = [
    stats.database === "mysql" ? "MySQL" : "SQLite",
    stats.redis ? "Redis" : "No Redis",
    `Ack: ${stats.ack}`,
  ];
  byId("setup").replaceChildren(...setup.map((fact) => element("li", "", fact)));
}

function tile(id: string, figure: string, note: string): void {
  setText(byId(id), figure);
  setText(byId(`${id}-note`), note);
}
