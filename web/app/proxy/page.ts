/** The keys that pass through `thumbup proxy`, and how much of them Redis is spared. */

import type { Api } from "../host/api";
import { byId, clearFigures, element, setText, showVerdict } from "../ui/dom";
import * as format from "../ui/format";
import { FilteredTable, ShareCell } from "../ui/key-table";
import { keyCell } from "../ui/long-keys";
import { clients, freshness, REASONS, type Row, spared, traffic, type View } from "./view";

export class ProxyPage {
  readonly #table = new FilteredTable(
    "proxy",
    (label) => new RowView(label),
    () => this.#redraw(),
  );
  #view: View | undefined;

  /** As of the last reading. */
  isRedisDown = false;

  async read(api: Api): Promise<() => void> {
    const view = await api.json<View>("dashboard/proxy");
    this.isRedisDown = view.nodes.some((node) => node.down);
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
  readonly #reason = element("p", "reason");
  readonly #readers = element("td", "clients");
  readonly #writers = element("td", "clients");
  readonly #writes = element("td", "writes");
  readonly #rate = element("td", "rate");
  readonly #bytes = element("td", "bytes");
  readonly #spared = new ShareCell();

  constructor(label: string) {
    const figures = [this.#readers, this.#writers, this.#writes, this.#rate, this.#bytes];
    const key = keyCell(label);
    key.append(this.#reason);
    this.root = element("tr", "", this.#rank, key, ...figures, this.#spared.root);
  }

  show(row: Row, rank: number): void {
    setText(this.#rank, String(rank));
    setText(this.#reason, row.reason ? REASONS[row.reason] : "");
    setText(this.#readers, clients(row.readers));
    setText(this.#writers, clients(row.writers));
    setText(this.#writes, format.percent(row.writes, 1));
    setText(this.#rate, format.rate(row.rate));
    setText(this.#bytes, format.bytes(row.bytes));
    this.#spared.show(format.percent(row.spared, 1), row.spared);
  }
}
