/** Each type's trending targets, one target's counts and lock, and one user's ban. */

import type { Api } from "../host/api";
import { KeyField } from "../host/key-field";
import { label } from "../host/keys";
import type { LivePage, Session } from "../host/page";
import type { Counts, Problem, Setup, Trending } from "../host/types";
import { arrange, byId, setChoices, setText, showFacts } from "../ui/dom";
import * as format from "../ui/format";
import { RankingView } from "./ranking";
import { Switch } from "./switch";
import { UserPanel } from "./user";

/** A typist must rest this long before the host is asked. */
const REST_MS = 200;

export class ReactionsPage implements LivePage {
  readonly #session: Session;
  readonly #type = byId("trend-type", HTMLSelectElement);
  readonly #window = byId("trend-window", HTMLSelectElement);
  readonly #target = new KeyField("target", () => this.#lookUp());
  readonly #lock: Switch;
  readonly #user: UserPanel;
  #rankings = new Map<string, RankingView>();
  /** The key of the target in the panel. */
  #chosen: string | undefined;
  #timer: number | undefined;

  constructor(session: Session) {
    this.#session = session;
    this.#lock = new Switch(session, "lock");
    this.#user = new UserPanel(session, () => this.#refreshSoon());
    for (const select of [this.#type, this.#window]) {
      select.addEventListener("change", () => {
        this.#showTrending(undefined);
        session.refresh();
      });
    }
    byId("target-close").addEventListener("click", () => {
      // The button is about to go, and the keyboard goes on from the target's row.
      const row = byId("rankings").querySelector<HTMLElement>("[aria-current]");
      (row ?? byId("target")).focus({ preventScroll: true });
      this.#target.set("");
    });
  }

  async read(api: Api, { can_edit }: Setup): Promise<() => void> {
    const query = { type: this.#type.value, window: this.#window.value };
    const { version } = this.#target;
    const countsOf = (key: string) =>
      api.json<Counts | Problem>("dashboard/counts", { query: { key } });
    const [trending, counts, showUser] = await Promise.all([
      api.json<Trending>("dashboard/trending", { query }),
      this.#target.read(countsOf, isInUse),
      can_edit ? this.#user.read(api) : undefined,
    ]);
    return () => {
      this.#showTrending(trending);
      if (this.#target.version === version) this.#showCounts(counts);
      showUser?.();
    };
  }

  clear(): void {
    this.#type.value = "";
    setChoices(this.#type, []);
    this.#showTrending(undefined);
    this.#target.set("");
    this.#user.clear();
  }

  #lookUp(): void {
    this.#showCounts(undefined);
    this.#refreshSoon();
  }

  #refreshSoon(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.#session.refresh, REST_MS);
  }

  #showTrending(trending: Trending | undefined): void {
    const choose = (key: string) => this.#target.set(key);
    const { rankings = [], types = [] } = trending ?? {};
    this.#rankings = new Map(
      rankings.map((ranking) => {
        const view = this.#rankings.get(ranking.type) ?? new RankingView(ranking.type, choose);
        view.show(ranking);
        view.mark(this.#chosen);
        return [ranking.type, view];
      }),
    );
    arrange(
      byId("rankings"),
      [...this.#rankings.values()].map(({ root }) => root),
    );
    if (trending) setChoices(this.#type, types);
    const isCut = !this.#type.value && types.length > rankings.length;
    const cut = `These are ${rankings.length} of ${types.length} types. Choose a type to see another.`;
    const about = isCut ? cut : "Reactions that were made in that time and still stand.";
    setText(byId("trend-note"), trending ? about : format.WAITING);
  }

  #showCounts(answer: Counts | Problem | undefined): void {
    const found = answer && "counts" in answer ? answer : undefined;
    const isAsked = this.#target.text !== "";
    this.#chosen = found?.name.key;
    for (const view of this.#rankings.values()) view.mark(this.#chosen);
    byId("target-panel").classList.toggle("asked", isAsked);
    byId("target-close").hidden = !isAsked;
    byId("no-target").hidden = isAsked;
    setText(byId("target-key"), found ? label(found.name.key) : "");
    setText(byId("target-title"), found?.name.title ?? "");
    const waiting = isAsked && !answer ? format.WAITING : "";
    setText(
      byId("target-problem"),
      answer && "problem" in answer ? format.sentence(answer.problem) : waiting,
    );
    showFacts(
      "target-counts",
      (found?.counts ?? []).map(([kind, count]) => [kind, format.exact(count)]),
    );
    this.#lock.show(
      found && {
        // The id in a key is already escaped.
        path: `v1/targets/${found.name.key.replace(":", "/")}/lock`,
        isOn: found.locked,
        state: found.locked ? "Locked. Nobody can change their reaction." : "Not locked.",
      },
    );
  }
}

function isInUse(answer: Counts | Problem): boolean {
  return "counts" in answer && (answer.locked || answer.counts.some(([, count]) => count !== 0));
}
