/** The keys that pass through `thumbup proxy`, and how much of them Redis is spared. */

import type { Api } from "../host/api";
import { byId, clearFigures, element, setText, showVerdict } from "../ui/dom";
import * as format from "../ui/format";
import { FilteredTable, ShareCell } from "../ui/key-table";
import { keyCell } from "../ui/long-keys";
import { clients, freshness, type Row, spared, traffic, type View } from "./view";

export class ProxyPage {
  readonly #table = new FilteredTable(
    "proxy",
    (label) => new RowView(label),
    () => this.#redraw(),
  );
  #view: View | undefined;

  async read(api: Api): Promise<() => void> {
    const view = await api.json<View>("dashboard/proxy");
    return () => this.#draw(view);
  }

  clear(): void {
    this.#view = undefined;
    this.#table.clear();
    clearFigures("proxy-page");
  }

  #redraw(): void {
    if (this.#view) this.#draw(this.#view);
  }

  #draw(view: View): void {
    this.#view = view;
    setText(byId("proxy-spared-title"), `Redis ${view.observing ? "would be" : "is"} spared`);
    showVerdict("proxy-spared", spared(view));
    showVerdict("proxy-traffic", traffic(view));
    showVerdict("proxy-freshness", freshness(view));

    const nothing = `No key was used in the last ${view.seconds} s.`;
    this.#table.show(view.keys, nothing, (rowView, row, rank) => rowView.show(row, rank));
  }
}

class RowView {
  readonly root: HTMLTableRowElement;
  readonly #rank = element("td", "rank");
  readonly #clients = element("td", "clients");
  readonly #writes = element("td", "writes");
  readonly #rate = element("td", "rate");
  readonly #bytes = element("td", "bytes");
  readonly #spared = new ShareCell();

  constructor(label: string) {
    const figures = [this.#clients, this.#writes, this.#rate, this.#bytes];
    this.root = element("tr", "", this.#rank, keyCell(label), ...figures, this.#spared.root);
  }

  show(row: Row, rank: number): void {
    setText(this.#rank, String(rank));
    setText(this.#clients, clients(row));
    const shares = row.clients.map((it) => `${it.address}: ${format.percent(it.share, 1)}`);
    this.#clients.title = shares.join("\n");
    setText(this.#writes, format.percent(row.writes, 1));
    setText(this.#rate, format.rate(row.rate));
    setText(this.#bytes, format.bytes(row.bytes));
    this.#spared.show(row.excluded ? "never" : format.percent(row.spared, 1), row.spared);
  }
}
