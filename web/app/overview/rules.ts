/** The pins and bars: those of now, or those of a past moment. */

import type { Api } from "../host/api";
import { label } from "../host/keys";
import type { Rule, Standing } from "../host/types";
import { byId, element, onAction, setText } from "../ui/dom";
import { type ItemView, SteadyList } from "../ui/steady-list";
import { toast } from "../ui/toast";
import type { Actions } from "./actions";

const PERIOD_MS = 5000;
const STATES = { pin: "pinned", bar: "barred" };

/** Only a rule of now can be lifted. */
type Shown = Standing & { isPast: boolean };

export class RulesView {
  readonly #list: SteadyList<Shown>;
  #standing: Standing[] = [];
  #dueMs = 0;

  constructor(actions: Actions) {
    const create = (rule: Shown) => new RuleView(rule, actions);
    this.#list = new SteadyList(byId("rules"), create, () => {
      byId("rules-panel").hidden = this.#list.size === 0;
    });
  }

  /** Returns what takes the reading in, since the round may be abandoned. */
  async read(api: Api): Promise<() => void> {
    if (performance.now() < this.#dueMs) return () => {};
    const { rules } = await api.json<{ rules: Standing[] }>("dashboard/rules");
    return () => {
      [this.#standing, this.#dueMs] = [rules, performance.now() + PERIOD_MS];
    };
  }

  readSoon(): void {
    this.#dueMs = 0;
  }

  ruleOf(key: string): Rule | undefined {
    return this.#standing.find((standing) => standing.key === key)?.rule;
  }

  show(past: Standing[] | undefined): void {
    const isPast = past !== undefined;
    setText(byId("rules-heading"), isPast ? "Pins and bars at that moment" : "Pins and bars");
    const rules = (past ?? this.#standing).map((it) => ({ ...it, isPast }));
    const pins = rules.filter(({ rule }) => rule === "pin").length;
    setText(byId("rules-count"), `${pins} pinned, ${rules.length - pins} barred`);
    this.#list.show(new Map(rules.map((it) => [`${isPast} ${it.rule} ${it.key}`, it])));
  }

  clear(): void {
    [this.#standing, this.#dueMs] = [[], 0];
    this.#list.clear();
  }
}

class RuleView implements ItemView<Shown> {
  readonly root: HTMLElement;
  readonly #state = element("span", "title");
  readonly #lift: HTMLButtonElement;
  #rule: Shown | undefined;
  #isBusy = false;

  constructor({ key, rule, isPast }: Shown, actions: Actions) {
    this.#lift = element("button", "edit", `Un${rule}`);
    this.#lift.ariaLabel = `Un${rule} ${label(key)}`;
    this.#lift.hidden = isPast;
    onAction(this.#lift, async () => {
      this.#isBusy = true;
      this.show(this.#rule);
      const failure = await actions.send(key, `un${rule}`);
      if (failure) toast(failure);
      this.#isBusy = false;
      this.show(failure ? this.#rule : undefined);
    });
    this.root = element("li", "", element("code", "key", label(key)), this.#state, this.#lift);
  }

  show(rule: Shown | undefined): void {
    this.#rule = rule;
    this.#lift.ariaDisabled = String(this.#isBusy || !rule);
    const end = rule?.until
      ? new Date(rule.until).toLocaleString("en", { hourCycle: "h23" })
      : "lifted";
    const state = rule ? `${STATES[rule.rule]} until ${end}` : "no longer";
    setText(this.#state, this.#isBusy ? "lifting…" : state);
  }
}
