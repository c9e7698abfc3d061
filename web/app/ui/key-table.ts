/** Parts that the tables of keys share. */

import { arrange, byId, element, setText } from "./dom";

/** A figure, and a bar beside it. */
export class ShareCell {
  readonly figure = element("span", "");
  readonly #bar = element("i", "");
  readonly root = element(
    "td",
    "share",
    element("div", "", element("span", "bar", this.#bar), this.figure),
  );

  /** `length` is the bar's, from 0 to 1. */
  show(text: string, length: number): void {
    setText(this.figure, text);
    this.#bar.style.width = `${100 * length}%`;
  }
}

/** The table `<page>-keys`, with the filter `<page>-filter` and the note `<page>-empty`. */
export class FilteredTable<View extends { root: HTMLElement }> {
  readonly #filter: HTMLInputElement;
  readonly #body: HTMLElement;
  readonly #empty: HTMLElement;
  readonly #create: (label: string) => View;
  /** A key keeps its row, and so any selection in it. */
  #views = new Map<string, View>();

  constructor(page: string, create: (label: string) => View, onFilter: () => void) {
    this.#filter = byId(`${page}-filter`, HTMLInputElement);
    this.#body = byId(`${page}-keys`);
    this.#empty = byId(`${page}-empty`);
    this.#create = create;
    this.#filter.addEventListener("input", onFilter);
  }

  /** Draws the rows that match the filter, each with its rank among all. */
  show<Row extends { label: string }>(
    rows: Row[],
    whyEmpty: string,
    draw: (view: View, row: Row, rank: number) => void,
  ): void {
    const text = this.#filter.value.trim().toLowerCase();
    const shown = [...rows.entries()].filter(([, it]) => it.label.toLowerCase().includes(text));
    this.#views = new Map(
      shown.map(([index, row]) => {
        const view = this.#views.get(row.label) ?? this.#create(row.label);
        draw(view, row, index + 1);
        return [row.label, view];
      }),
    );
    arrange(
      this.#body,
      [...this.#views.values()].map(({ root }) => root),
    );
    this.#empty.hidden = shown.length > 0;
    setText(this.#empty, text ? "Nothing matches." : whyEmpty);
  }

  clear(): void {
    this.#views.clear();
    this.#body.replaceChildren();
  }
}
