/** Each type's trending targets, one target's counts and lock, and one user's ban. */

import type { Api } from "../host/api";
import { label, spelling } from "../host/keys";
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
  readonly #target = byId("target", HTMLInputElement);
  readonly #lock: Switch;
  readonly #user: UserPanel;
  #rankings = new Map<string, RankingView>();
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
    this.#target.addEventListener("input", () => this.#lookUp());
  }

  async read(api: Api, { can_edit }: Setup): Promise<() => void> {
    const query = { type: this.#type.value, window: this.#window.value };
    const typed = this.#target.value;
    const key = spelling(typed.trim());
    const [trending, counts, showUser] = await Promise.all([
      api.json<Trending>("dashboard/trending", { query }),
      key ? api.json<Counts | Problem>("dashboard/counts", { query: { key } }) : undefined,
      can_edit ? this.#user.read(api) : undefined,
    ]);
    return () => {
      this.#showTrending(trending);
      if (this.#target.value === typed) this.#showCounts(counts);
      showUser?.();
    };
  }

  clear(): void {
    [this.#type.value, this.#target.value] = ["", ""];
    setChoices(this.#type, []);
    this.#showTrending(undefined);
    this.#showCounts(undefined);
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
    const choose = (key: string) => {
      this.#target.value = label(key);
      this.#lookUp();
      byId("target-panel").scrollIntoView({ block: "nearest" });
    };
    const { rankings = [], types = [] } = trending ?? {};
    this.#rankings = new Map(
      rankings.map((ranking) => {
        const view = this.#rankings.get(ranking.type) ?? new RankingView(ranking.type, choose);
        view.show(ranking);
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
    const isAsked = this.#target.value.trim() !== "";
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
