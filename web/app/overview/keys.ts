/** The table of the hottest keys. */

import { label, spellings } from "../host/keys";
import type { Measure, Moment, Row } from "../host/types";
import { byId, element, onAction, setText } from "../ui/dom";
import * as format from "../ui/format";
import { ShareCell } from "../ui/key-table";
import { type ItemView, SteadyList } from "../ui/steady-list";

const SVG = "http://www.w3.org/2000/svg";

const UNITS: Record<Measure, { heading: string; text(rate: number): string }> = {
  requests: { heading: "Req/s", text: format.rate },
  reads: { heading: "Reads/s", text: format.rate },
  writes: { heading: "Writes/s", text: format.rate },
  bytes: { heading: "Bytes/s", text: format.bytes },
  time: { heading: "Wait/s", text: (microseconds) => format.milliseconds(microseconds / 1000) },
};

interface Ranked {
  row: Row;
  rank: number;
  by: Measure;
  topShare: number;
}

/** A moment, or why there is none. */
type Source = Moment | string;

export class KeysView {
  readonly #filter = byId("filter", HTMLInputElement);
  readonly #limit = byId("row-limit", HTMLSelectElement);
  readonly #list: SteadyList<Ranked>;
  #source: Source = "";
  #by: Measure = "requests";

  constructor(act: (row: Row) => void) {
    const tell = (isHeld: boolean) => byId("order-held").classList.toggle("shown", isHeld);
    this.#list = new SteadyList(byId("keys"), ({ row }) => new RowView(row, act), tell);
    for (const control of [this.#filter, this.#limit]) {
      control.addEventListener("input", () => {
        this.show(this.#source, this.#by);
        this.release();
      });
    }
  }

  /** Lets the rows move, though the pointer is on them. */
  release(): void {
    this.#list.release();
  }

  show(source: Source, by: Measure): void {
    [this.#source, this.#by] = [source, by];
    const rows = typeof source === "string" ? [] : source.keys;
    const [text, topShare] = [this.#filter.value.trim().toLowerCase(), rows[0]?.share ?? 1];
    const shown = rows
      .map((row, index) => ({ row, rank: index + 1, by, topShare }))
      .filter(({ row: { key, title = "" } }) =>
        [...spellings(key), title].some((it) => it.toLowerCase().includes(text)),
      );
    if (typeof source === "string") this.#list.clear();
    const most = Number(this.#limit.value);
    this.#list.show(new Map(shown.map((it) => [it.row.key, it])), most);
    byId("keys-table").dataset.by = by;
    setText(byId("measure"), UNITS[by].heading);

    const [heading, reason] = explainEmpty(source, by);
    byId("no-keys").hidden = this.#list.size > 0;
    setText(byId("no-keys-heading"), heading);
    setText(byId("no-keys-reason"), reason);
    const isCut = typeof source !== "string" && rows.length < most && rows.length === source.depth;
    setText(byId("keys-cut"), isCut ? `After a minute the host keeps the top ${rows.length}.` : "");
  }
}

function explainEmpty(source: Source, by: Measure): [string, string] {
  if (typeof source === "string") return ["No record", source];
  if (source.keys.length > 0) {
    const advice = "Any other key can be looked up under Buckets.";
    return ["No key matches", `The filter covers the top ${source.keys.length}. ${advice}`];
  }
  const what = by === "time" ? "waits for a back end" : by;
  return ["Nothing is hot", `No such key stands out by ${what} in these three seconds.`];
}

class RowView implements ItemView<Ranked> {
  readonly root: HTMLTableRowElement;
  readonly #rank = element("td", "rank");
  readonly #title = element("bdi", "title");
  readonly #requests = element("td", "requests");
  readonly #rate = element("td", "rate");
  readonly #share = new ShareCell();
  readonly #chart = document.createElementNS(SVG, "svg");
  readonly #line = this.#chart.appendChild(document.createElementNS(SVG, "polyline"));
  readonly #cached = element("span", "badge");
  #row: Row;

  constructor(row: Row, act: (row: Row) => void) {
    this.#row = row;
    const name = label(row.key);
    const key = element("code", "key", name);
    const actions = element("button", "", "⋯");
    onAction(actions, () => act(this.#row));
    actions.ariaLabel = `Pin, bar or purge ${name}`;
    actions.title = "Pin, bar or purge";
    this.#chart.role = "img";
    this.#chart.setAttribute("preserveAspectRatio", "none");
    this.#chart.setAttribute("viewBox", `0 -108 ${row.trend.length - 1} 116`);
    this.root = element(
      "tr",
      "",
      this.#rank,
      element("td", "name", element("div", "", key, this.#title)),
      this.#requests,
      this.#rate,
      this.#share.root,
      element("td", "trend", this.#chart),
      element("td", "cached", this.#cached),
      element("td", "actions", actions),
    );
  }

  show(ranked: Ranked | undefined): void {
    this.root.classList.toggle("gone", !ranked);
    if (!ranked) {
      for (const it of [this.#rank, this.#requests, this.#rate, this.#share.figure])
        setText(it, format.UNKNOWN);
      return;
    }
    const { row, rank, by, topShare } = ranked;
    this.#row = row;
    this.#title.title = row.title ?? "";
    setText(this.#rank, String(rank));
    setText(this.#title, row.title ?? "");
    setText(this.#requests, format.rate(row.requests));
    setText(this.#rate, UNITS[by].text(row.rate));
    this.#share.show(format.percent(row.share, 1), row.share / topShare);
    this.#line.setAttribute(
      "points",
      row.trend.flatMap((y, x) => (y === null ? [] : `${x},${-y}`)).join(" "),
    );
    this.#chart.ariaLabel = direction(row.trend);
    const state = row.rule ? { pin: "Pinned", bar: "Barred" }[row.rule] : row.cached ? "Yes" : "No";
    setText(this.#cached, state);
    this.#cached.dataset.state = state;
  }
}

/** The last nine seconds against the nine before. */
function direction(trend: Row["trend"]): string {
  const [before, now] = [trend.slice(-6, -3), trend.slice(-3)].map((points) => {
    const known = points.filter((point) => point !== null);
    return known.reduce((total, point) => total + point, 0) / known.length;
  }) as [number, number];
  if (Number.isNaN(before)) return "New";
  return now > 1.3 * before ? "Rising" : before > 1.3 * now ? "Falling" : "Steady";
}
