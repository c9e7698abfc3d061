/** Which key is hot, whether the cache absorbs it, and whether likes are safe: now, or lately. */

import { type Api, messageOf } from "../host/api";
import type { LivePage, Session } from "../host/page";
import type { Measure, Moment, Overview, Point, Scope, Setup } from "../host/types";
import { byId, clearFigures, setChoices, setText, showFacts, showVerdict } from "../ui/dom";
import { save } from "../ui/files";
import * as format from "../ui/format";
import { toast } from "../ui/toast";
import { Actions } from "./actions";
import { EventsView } from "./events";
import { Feed } from "./feed";
import { KeysView } from "./keys";
import { RulesView } from "./rules";
import { HISTORY_MS, Timeline } from "./timeline";
import { cacheVerdict, hottestVerdict, likesVerdict, noVerdict, safetyFacts } from "./verdicts";

const EXPORT_TIMEOUT_MS = 60_000;
/** After this long, the answer to an earlier question is taken off the page. */
const PATIENCE_MS = 300;

/** What the controls ask for. */
interface Question {
  by: Measure;
  scope: Scope;
  type: string;
  /** The moment that the viewer holds. */
  at: number | undefined;
}

export class OverviewPage implements LivePage {
  readonly #session: Session;
  readonly #by = byId("by", HTMLSelectElement);
  readonly #scope = byId("scope", HTMLSelectElement);
  readonly #type = byId("type", HTMLSelectElement);
  readonly #slider = byId("look-back", HTMLInputElement);
  readonly #timeline = new Timeline((atMs) => this.#hold(atMs));
  readonly #events = new EventsView();
  readonly #actions: Actions;
  readonly #rules: RulesView;
  readonly #keys: KeysView;
  readonly #feed: Feed;
  #setup: Setup | undefined;
  #series: { scope: Scope; points: Point[] } = { scope: "fleet", points: [] };
  #heldMs: number | undefined;
  #answer: { question: Question; moment: Moment | undefined } | undefined;
  #patience: number | undefined;

  constructor(session: Session, showInBuckets: (key: string) => void) {
    this.#session = session;
    const onSent = () => {
      this.#rules.readSoon();
      session.refresh();
    };
    this.#actions = new Actions(session, onSent, showInBuckets);
    this.#rules = new RulesView(this.#actions);
    this.#keys = new KeysView((row) => {
      this.#actions.open(row, this.isPaused ? this.#rules.ruleOf(row.key) : row.rule);
    });
    this.#feed = new Feed(session);
    for (const select of [this.#by, this.#scope, this.#type]) {
      select.addEventListener("change", () => this.#ask());
    }
    byId("pause").addEventListener("click", () => {
      this.#hold(this.isPaused ? undefined : this.#latestMs);
    });
    // It counts the timeline's points, so it stops at no moment that the timeline lacks.
    this.#slider.addEventListener("input", () => {
      this.#hold(this.#points.at(this.#slider.valueAsNumber - 1)?.[0]);
    });
    byId("export-view").addEventListener("click", () => this.#exportView());
    byId("export-sketch").addEventListener("click", () => void this.#exportSketch());
  }

  get isPaused(): boolean {
    return this.#heldMs !== undefined;
  }

  get #question(): Question {
    const [by, scope] = [this.#by.value as Measure, this.#scope.value as Scope];
    return { by, scope, type: this.#type.value, at: this.#heldMs };
  }

  /** The last answer, if it is to what the controls ask now. */
  get #current(): { moment: Moment | undefined } | undefined {
    return isSame(this.#answer?.question, this.#question) ? this.#answer : undefined;
  }

  get #points(): Point[] {
    return this.#series.scope === this.#question.scope ? this.#series.points : [];
  }

  get #latestMs(): number {
    return this.#points.at(-1)?.[0] ?? Date.now();
  }

  async read(api: Api, setup: Setup): Promise<() => void> {
    // Hosts hear of each other only through Redis.
    this.#scope.disabled = !setup.redis;
    if (!setup.redis) this.#scope.value = "host";
    const [question, known] = [this.#question, this.#points];
    const { scope, at } = question;
    // While paused the timeline stands still, and catches up afterwards.
    const since =
      at !== undefined && known.length > 0 ? Number.MAX_SAFE_INTEGER : known.at(-1)?.[0];
    const [{ points, moment, types }, takeRules] = await Promise.all([
      api.json<Overview>("dashboard/overview", { query: { ...question, since } }),
      this.#rules.read(api),
      setup.demo && this.#feed.read(api),
    ]);
    return () => {
      // A host whose clock was set back has nothing after `since`.
      const valid = moment && at === undefined ? known.filter(([t]) => t <= moment.at) : known;
      const all = [...valid, ...points];
      const startMs = (all.at(-1)?.[0] ?? 0) - HISTORY_MS;
      this.#series = { scope, points: all.filter(([atMs]) => atMs > startMs) };
      // A held moment stays as it was, though the host keeps less of it, and in the end nothing.
      const [isNew, held] = [!this.#current, at === undefined ? undefined : this.#current?.moment];
      this.#answer = { question, moment: held ? withTitles(held, moment) : (moment ?? undefined) };
      this.#setup = setup;
      takeRules();
      setChoices(this.#type, types);
      this.#draw();
      if (isNew) this.#keys.release();
    };
  }

  clear(): void {
    [this.#answer, this.#heldMs, this.#series.points] = [undefined, undefined, []];
    for (const part of [this.#actions, this.#rules, this.#feed]) part.clear();
    this.#type.value = "";
    setChoices(this.#type, []);
    this.#draw();
    clearFigures("overview-page");
    this.#setup = undefined;
  }

  repaint(): void {
    this.#timeline.repaint();
  }

  #draw(): void {
    const [setup, moment, heldMs] = [this.#setup, this.#current?.moment, this.#heldMs];
    clearTimeout(this.#patience);
    if (!setup) return;
    byId("feed").hidden = !setup.demo;
    byId("alone").hidden = !(moment?.safety.cut_off && this.#question.scope === "fleet");
    const traffic = moment?.traffic ?? this.#points.find(([atMs]) => atMs === heldMs);
    this.#timeline.show(this.#points, traffic, heldMs, setup.redis);
    this.#showControls();
    const none = noVerdict(this.#whyNoMoment());
    showVerdict("hottest", moment ? hottestVerdict(moment) : none);
    showVerdict("cache", moment ? cacheVerdict(moment) : none);
    showVerdict("likes", moment ? likesVerdict(moment, setup) : none);
    showFacts("safety", safetyFacts(moment, setup));
    this.#keys.show(moment ?? none.detail, this.#question.by);
    this.#rules.show(this.isPaused ? (moment?.rules ?? []) : undefined);
    this.#events.show(moment);
  }

  #whyNoMoment(): string {
    if (!this.#current) return format.WAITING;
    if (!this.isPaused) return "The host has just started.";
    return "The host has forgotten that moment. It keeps 15 minutes, and none through a restart.";
  }

  #ask(): void {
    clearTimeout(this.#patience);
    this.#patience = setTimeout(() => this.#draw(), PATIENCE_MS);
    this.#session.refresh();
  }

  #hold(atMs: number | undefined): void {
    this.#heldMs = atMs;
    this.#showControls();
    this.#ask();
  }

  #showControls(): void {
    const atMs = this.#heldMs ?? this.#latestMs;
    this.#slider.min = String(Math.min(1 - this.#points.length, 0));
    this.#slider.value = String(-this.#points.filter(([pointMs]) => pointMs > atMs).length);
    this.#slider.ariaValueText = this.isPaused ? format.time(atMs) : "Now";
    setText(byId("pause"), this.isPaused ? "Resume" : "Pause");
    setText(byId("moment"), `${this.isPaused ? "Paused at " : ""}${format.time(atMs)}`);
  }

  #exportView(): void {
    const timeline = this.#points.map(([at, l1, l2, database, stale, likes, errors, p99, edge]) => {
      const time = new Date(at).toISOString();
      return { time, edge, l1, l2, database, stale, likes, errors, p99_ms: p99 };
    });
    const [{ by, scope, type }, moment] = [this.#question, this.#current?.moment];
    const atMs = moment?.at ?? this.#heldMs ?? this.#latestMs;
    const { keys, safety, events, rules } = moment ?? {};
    const asked = { time: new Date(atMs).toISOString(), scope, by, type: type || undefined };
    const view = { ...asked, keys, safety, events, rules, timeline };
    save(JSON.stringify(view, null, 2), atMs, "json");
  }

  async #exportSketch(): Promise<void> {
    try {
      const request = { timeoutMs: EXPORT_TIMEOUT_MS };
      save(await this.#session.api().bytes("v1/hot/snapshot", request), Date.now(), "topk");
      toast("Saved the detector as it is now. The file holds its secret seed.");
    } catch (error) {
      toast(`Nothing was saved. ${messageOf(error)}`);
    }
  }
}

function isSame(a: Question | undefined, b: Question): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

/** The host loads a post's title only once it has been asked for. */
function withTitles(held: Moment, later: Moment | null): Moment {
  const names = (it: Moment) => [...it.keys, ...it.events, ...(it.hottest ? [it.hottest] : [])];
  const titles = new Map((later ? names(later) : []).map(({ key, title }) => [key, title]));
  for (const name of names(held)) name.title ??= titles.get(name.key);
  return held;
}
