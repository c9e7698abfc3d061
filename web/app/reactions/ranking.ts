/** One type's trending targets. */

import { label } from "../host/keys";
import type { Name, Ranking } from "../host/types";
import { button, element, setText } from "../ui/dom";
import * as format from "../ui/format";
import { type ItemView, SteadyList } from "../ui/steady-list";

type Leader = Name & { count: number; rank: number; highest: number };

export class RankingView {
  readonly root: HTMLElement;
  readonly #note = element("p", "note");
  readonly #list: SteadyList<Leader>;

  constructor(type: string, choose: (key: string) => void) {
    const list = element("ol", "leaders");
    this.#list = new SteadyList(list, ({ key }) => new LeaderView(key, choose));
    const header = element("header", "", element("h2", "", type));
    this.root = element("section", "panel", header, this.#note, list);
    this.root.ariaLabel = `Trending: ${type}`;
  }

  show({ targets, stale, problem }: Ranking): void {
    const highest = targets[0]?.count ?? 1;
    const leaders = targets.map((it, index) => ({ ...it, rank: index + 1, highest }));
    this.#list.show(new Map(leaders.map((it) => [it.key, it])));
    const empty = targets.length === 0 ? "No reactions in that time." : "";
    const late = stale ? "This ranking is behind: the database is slow or catching up." : empty;
    setText(this.#note, problem ? `No ranking: ${problem}.` : late);
    this.#note.classList.toggle("refusal", stale || problem !== null);
  }

  /** Marks the row of this key, and no other. */
  mark(key: string | undefined): void {
    for (const row of this.root.querySelectorAll("button")) {
      row.ariaCurrent = row.value === key ? "true" : null;
    }
  }
}

class LeaderView implements ItemView<Leader> {
  readonly root: HTMLElement;
  readonly #rank = element("span", "rank");
  readonly #title = element("bdi", "title");
  readonly #count = element("b", "");
  readonly #bar = element("i", "");

  constructor(key: string, choose: (key: string) => void) {
    const name = element("span", "who", element("code", "key", label(key)), this.#title);
    const row = button("", () => choose(key));
    row.value = key;
    row.append(this.#rank, name, element("span", "bar", this.#bar), this.#count);
    this.root = element("li", "", row);
  }

  show(leader: Leader | undefined): void {
    setText(this.#rank, leader ? String(leader.rank) : format.UNKNOWN);
    setText(this.#title, leader?.title ?? "");
    setText(this.#count, leader ? format.exact(leader.count) : format.UNKNOWN);
    this.#bar.style.width = `${leader ? (100 * leader.count) / leader.highest : 0}%`;
  }
}
