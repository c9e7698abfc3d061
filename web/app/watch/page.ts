/** The hot keys of a Redis, as `thumbup watch` sees them. */

import type { Api } from "../host/api";
import { setAnsweredState } from "../ui/connection";
import { byId, clearFigures, element, setText, showVerdict } from "../ui/dom";
import * as format from "../ui/format";
import { FilteredTable, ShareCell } from "../ui/key-table";
import { keyCell, shortened } from "../ui/long-keys";
import { hottest, isDown, load, notes, type Row, span, state, UNITS, type View } from "./view";

export class WatchPage {
  readonly #table = new FilteredTable(
    "watch",
    (label) => new RowView(label),
    () => this.#redraw(),
  );
  readonly #group = byId("watch-group", HTMLInputElement);
  #view: View | undefined;

  constructor() {
    this.#group.addEventListener("input", () => this.#redraw());
  }

  async read(api: Api): Promise<() => void> {
    const view = await api.json<View>("dashboard/watch");
    setAnsweredState(view.over ? "over" : isDown(view) ? "down" : "live");
    return () => this.#draw(view);
  }

  clear(): void {
    this.#view = undefined;
    setAnsweredState("live");
    this.#table.clear();
    byId("watch-advice").replaceChildren();
    byId("watch-trouble").replaceChildren();
    clearFigures("watch-page");
  }

  #redraw(): void {
    if (this.#view) this.#draw(this.#view);
  }

  #draw(view: View): void {
    this.#view = view;
    const leader = hottest(view);
    showVerdict("watch-load", load(view));
    showVerdict("watch-hottest", { ...leader, headline: shortened(leader.headline) });
    showVerdict("watch-state", state(view));
    const rows = this.#group.checked && view.heading === "Key" ? view.patterns : view.keys;
    const notice = notes(view, rows).map(format.sentence).join(" ");
    byId("watch-trouble").hidden = notice === "";
    setText(byId("watch-trouble"), notice);
    setText(byId("watch-advice"), view.advice);
    setText(byId("watch-leader"), `Hottest ${view.heading.toLowerCase()}`);
    setText(byId("watch-heading"), `Top ${view.heading.toLowerCase()}s`);
    setText(byId("watch-name"), view.heading);
    byId("watch-grouping").hidden = view.heading !== "Key";
    this.#drawTable(view, rows);
  }

  #drawTable(view: View, rows: Row[]): void {
    const columns = (["shape", "node", "slot", "writes", "cores"] as const).filter((name) =>
      rows.some((row) => row[name] !== null),
    );
    byId("watch-table").dataset.columns = columns.join(" ");
    setText(byId("watch-measure"), UNITS[view.unit].heading);
    const nothing =
      view.rate === null ? "Redis has not answered." : `Nothing was used in ${span(view)}.`;
    const highest = rows[0]?.share ?? 0;
    this.#table.show(rows, nothing, (rowView, row, rank) => rowView.show(row, rank, view, highest));
  }
}

class RowView {
  readonly root: HTMLTableRowElement;
  readonly #rank = element("td", "rank");
  readonly #shape = element("td", "shape");
  readonly #node = element("td", "node");
  readonly #slot = element("td", "slot");
  readonly #writes = element("td", "writes");
  readonly #rate = element("td", "rate");
  readonly #cores = element("td", "cores");
  readonly #share = new ShareCell();

  constructor(label: string) {
    const figures = [this.#shape, this.#node, this.#slot, this.#writes, this.#rate, this.#cores];
    this.root = element("tr", "", this.#rank, keyCell(label), ...figures, this.#share.root);
  }

  show(row: Row, rank: number, view: View, highest: number): void {
    setText(this.#rank, String(rank));
    setText(this.#shape, row.shape ?? "");
    setText(this.#node, row.node ?? "");
    setText(this.#slot, String(row.slot ?? ""));
    setText(this.#writes, format.percent(row.writes ?? 0, row.rate));
    setText(this.#rate, `${row.isLowerBound ? "≥" : ""}${UNITS[view.unit].text(row.rate)}`);
    setText(this.#cores, format.percent(row.cores ?? 0, 1));
    this.#share.show(format.percent(row.share, 1), highest > 0 ? row.share / highest : 0);
  }
}
