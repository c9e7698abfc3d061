/** The table of the hottest keys. */

import type { Leader, Sketch } from "../model/sketch";
import { byId, element, setText } from "../ui/dom";
import * as format from "../ui/format";

export interface Actions {
  /** The viewer asked for another number of rows. */
  limitChanged(): void;
  /** The pointer is on a key that lives in this bucket, or has left the table. */
  pointAt(bucket: number | null): void;
}

export class LeadersView {
  readonly #body = byId("leaders");
  readonly #limit = byId("row-limit", HTMLSelectElement);
  readonly #actions: Actions;
  /** By label. A key keeps its row, so its bar moves smoothly. */
  #rows = new Map<string, Row>();

  constructor(actions: Actions) {
    this.#actions = actions;
    this.#limit.addEventListener("change", actions.limitChanged);
    this.#body.addEventListener("pointerleave", () => actions.pointAt(null));
  }

  get limit(): number {
    return Number(this.#limit.value);
  }

  show({ leaders, total, settings }: Sketch): void {
    const shown = leaders.slice(0, this.limit);
    const rows = new Map<string, Row>();
    for (const leader of shown) {
      const row = this.#rows.get(leader.label) ?? new Row(leader.label, this.#actions);
      row.show(leader, total, shown[0]?.count ?? 0);
      rows.set(leader.label, row);
    }
    for (const [label, row] of this.#rows) {
      if (!rows.has(label)) row.root.remove();
    }
    // Moving a row drops any selection in it, so rows that are in place are left alone.
    [...rows.values()].forEach(({ root }, index) => {
      const occupant = this.#body.children[index] ?? null;
      if (occupant !== root) this.#body.insertBefore(root, occupant);
    });
    this.#rows = rows;

    byId("no-leaders").hidden = shown.length > 0;
    const rule = `A key appears here once its count reaches ${Math.max(settings.minCount, 1)}.`;
    const seen =
      total > 0 ? "Traffic is light or evenly spread." : "The host has had no recent reads.";
    setText(byId("no-leaders-reason"), `${seen} ${rule}`);
  }
}

class Row {
  readonly root: HTMLTableRowElement;
  readonly #rank = element("td", "rank");
  readonly #title = element("bdi", "title");
  readonly #count = element("td", "count");
  readonly #rate = element("td", "rate");
  readonly #bar = element("i", "");
  readonly #share = element("span", "");
  readonly #cached = element("span", "badge");
  #bucket = 0;

  constructor(label: string, actions: Actions) {
    const key = element("code", "key", label);
    key.title = label;
    this.root = element(
      "tr",
      "",
      this.#rank,
      element("td", "name", element("div", "", key, this.#title)),
      this.#count,
      this.#rate,
      element("td", "share", element("div", "", element("span", "bar", this.#bar), this.#share)),
      element("td", "cached", this.#cached),
    );
    this.root.addEventListener("pointerenter", () => actions.pointAt(this.#bucket));
  }

  show({ rank, count, bucket, about }: Leader, total: number, highest: number): void {
    this.#bucket = bucket;
    this.#title.title = about?.title ?? "";
    setText(this.#rank, String(rank));
    setText(this.#title, about?.title ?? "");
    setText(this.#count, format.count(count));
    setText(this.#rate, format.rate(about?.per_second));
    setText(this.#share, format.percent(count, total));
    this.#bar.style.width = `${(100 * count) / highest}%`;
    setText(this.#cached, about ? (about.cached ? "Yes" : "No") : format.UNKNOWN);
    this.#cached.classList.toggle("yes", about?.cached === true);
  }
}
