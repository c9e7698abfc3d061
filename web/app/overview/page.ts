/** Which key is hot, whether the cache absorbs it, and whether likes are safe: now, or lately. */

import { type Api, messageOf } from "../host/api";
import type { LivePage, Session } from "../host/page";
import type { Measure, Moment, Overview, Point, Scope, Setup } from "../host/types";
import { byId, setText, showFacts, showVerdict } from "../ui/dom";
import { save } from "../ui/files";
import * as format from "../ui/format";
import { toast } from "../ui/toast";
import { EventsView } from "./events";
import { Feed } from "./feed";
import { KeysView } from "./keys";
import { RulesView } from "./rules";
import { HISTORY_MS, Timeline } from "./timeline";
import { cacheVerdict, hottestVerdict, likesVerdict, safetyFacts } from "./verdicts";

const EXPORT_TIMEOUT_MS = 60_000;

export class OverviewPage implements LivePage {
  readonly #session: Session;
  readonly #by = byId("by", HTMLSelectElement);
  readonly #scope = byId("scope", HTMLSelectElement);
  readonly #slider = byId("look-back", HTMLInputElement);
  readonly #timeline = new Timeline((atMs) => this.#hold(atMs));
  readonly #events = new EventsView();
  readonly #rules: RulesView;
  readonly #keys: KeysView;
  readonly #feed: Feed;
  #series: { scope: Scope; points: Point[] } = { scope: "fleet", points: [] };
  /** The moment that the viewer holds. */
  #heldMs: number | undefined;
  #shown: { by: Measure; scope: Scope; at: number | undefined; moment: Moment } | undefined;

  constructor(session: Session, showInBuckets: (key: string) => void) {
    this.#session = session;
    this.#rules = new RulesView(session, showInBuckets);
    this.#keys = new KeysView((row) => this.#rules.open(row));
    this.#feed = new Feed(session);
    this.#by.addEventListener("change", session.refresh);
    this.#scope.addEventListener("change", session.refresh);
    byId("pause").addEventListener("click", () => {
      this.#hold(this.isPaused ? undefined : this.#latestMs);
    });
    this.#slider.addEventListener("input", () => {
      this.#hold(this.#latestMs + 1000 * this.#slider.valueAsNumber);
    });
    byId("export-view").addEventListener("click", () => this.#exportView());
    byId("export-sketch").addEventListener("click", () => void this.#exportSketch());
  }

  get isPaused(): boolean {
    return this.#heldMs !== undefined;
  }

  get #latestMs(): number {
    return this.#series.points.at(-1)?.[0] ?? Date.now();
  }

  async read(api: Api, setup: Setup): Promise<() => void> {
    const [by, scope, at] = [this.#by.value as Measure, this.#scope.value as Scope, this.#heldMs];
    const known = this.#series.scope === scope ? this.#series.points : [];
    // While paused the timeline stands still, and catches up afterwards.
    const since =
      at !== undefined && known.length > 0 ? Number.MAX_SAFE_INTEGER : known.at(-1)?.[0];
    const [{ points, moment }] = await Promise.all([
      api.json<Overview>("dashboard/overview", { query: { by, scope, since, at } }),
      this.#rules.read(api),
      setup.demo && this.#feed.read(api),
    ]);
    return () => {
      // A host whose clock was set back has nothing after `since`.
      const valid = moment && at === undefined ? known.filter(([t]) => t <= moment.at) : known;
      const all = [...valid, ...points];
      const startMs = (all.at(-1)?.[0] ?? 0) - HISTORY_MS;
      this.#series = { scope, points: all.filter(([atMs]) => atMs > startMs) };
      // A held moment stays on the page even after the host has forgotten it.
      const shown = this.#shown;
      const isHeld =
        at !== undefined && shown?.at === at && shown.by === by && shown.scope === scope;
      if (moment) this.#shown = { by, scope, at, moment };
      else if (!isHeld) this.#shown = undefined;
      this.#draw(setup);
    };
  }

  repaint(): void {
    this.#timeline.repaint();
  }

  #draw(setup: Setup): void {
    const moment = this.#shown?.moment;
    byId("feed").hidden = !setup.demo;
    this.#timeline.show(this.#series.points, moment?.traffic, this.#heldMs, setup.redis);
    this.#showControls();
    showVerdict("hottest", hottestVerdict(moment));
    showVerdict("cache", cacheVerdict(moment));
    showVerdict("likes", likesVerdict(moment, setup));
    showFacts("safety", safetyFacts(moment, setup));
    this.#keys.show(moment?.keys, this.#shown?.by ?? "requests");
    this.#events.show(moment);
  }

  #hold(atMs: number | undefined): void {
    this.#heldMs = atMs === undefined ? undefined : Math.round(Math.min(atMs, this.#latestMs));
    this.#showControls();
    this.#session.refresh();
  }

  #showControls(): void {
    const atMs = this.#heldMs ?? this.#latestMs;
    const seconds = (fromMs: number) => String(Math.round((fromMs - this.#latestMs) / 1000));
    this.#slider.min = seconds(this.#series.points[0]?.[0] ?? this.#latestMs);
    this.#slider.value = seconds(atMs);
    this.#slider.ariaValueText = this.isPaused ? format.time(atMs) : "Now";
    setText(byId("pause"), this.isPaused ? "Resume" : "Pause");
    setText(byId("moment"), `${this.isPaused ? "Paused at " : ""}${format.time(atMs)}`);
  }

  #exportView(): void {
    const timeline = this.#series.points.map(
      ([at, l1, l2, database, stale, likes, errors, p99, edge]) => {
        const time = new Date(at).toISOString();
        return { time, edge, l1, l2, database, stale, likes, errors, p99_ms: p99 };
      },
    );
    const { by, scope, moment } = this.#shown ?? {};
    const atMs = moment?.at ?? this.#latestMs;
    const { keys, safety, events } = moment ?? {};
    const view = { time: new Date(atMs).toISOString(), scope, by, keys, safety, events, timeline };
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
