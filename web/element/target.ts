/**
 * One target's state for one user, which all their buttons share: what the host last said, and the clicks that it
 * has not confirmed. Those are sent one at a time, so the last click decides.
 */

import { type Counts, type Name, type Outline, read, type Tally } from "./feeds";
import { call } from "./guest";
import { backOff, isTemporary, Refusal, refusalOf, sleep } from "./host";
import { STREAM_LAG_MS } from "./limits";
import { tellOtherTabs } from "./storage";

export interface View {
  /** The signed-in user's token, or "". It fails if that is no longer the target's user. */
  token(target: Target): Promise<string>;
  isLive(): boolean;
  /** With `isSaved`, no click stands as failed any more. */
  draw(isSaved?: boolean): void;
  changed(name: Name, kind: string, on: boolean, tally: { counts: Counts; mine: string[] }): void;
  failed(name: Name, refusal: Refusal, wasClick: boolean): void;
}

export class Target {
  /** Unknown until the host has answered. */
  declare outline: Outline | undefined;
  /** One for each of the ids that matter, with that for new reactions first. */
  tallies: Tally[] = [];
  isSending = false;
  readonly views = new Set<View>();
  /** Each kind's last click. */
  readonly #wishes = new Map<string, boolean>();
  /** The last clicks that failed, which may have been saved all the same. */
  #doubt: [string, boolean][] | undefined;
  /** A read is due, which a click may have put off. */
  #isStale = false;
  /** Goes up with each request, so that an older read cannot overwrite a newer reply. */
  #turn = 0;
  /** When the stream has had time to catch up with the last request. */
  #caughtUp: Promise<void> | undefined;
  /** The stream's last counts of each id, since events that are held back may go on in any order. */
  readonly #heard = new Map<string, Tally["counts"]>();
  /** The last one that a view gave, since a page that is closing cannot wait for another. */
  #token = "";

  readonly #onRead: (token: string) => void;
  declare readonly name: Name;
  declare readonly user: string;

  constructor(name: Name, user: string, onRead: (token: string) => void) {
    this.name = name;
    this.user = user;
    this.#onRead = onRead;
  }

  get isLocked(): boolean {
    return this.tallies.some((it) => it.locked);
  }

  has(kind: string): boolean {
    return this.#wishes.get(kind) ?? this.#holders(kind).length > 0;
  }

  /** The reader counts once, however many of the ids hold their reaction. */
  count(kind: string, isMine = this.has(kind)): number {
    let others = -this.#holders(kind).length;
    for (const it of this.tallies) others += it.counts[kind] ?? 0;
    return Math.max(others, 0) + +isMine;
  }

  toggle(kind: string, view: View): void {
    const on = !this.has(kind);
    for (const other of on && this.outline?.exclusive ? this.outline.kinds : []) {
      if (this.has(other)) this.#wishes.set(other, false);
    }
    this.#wishes.set(kind, on);
    this.#draw(true);
    if (!this.isSending) this.#holdStream(this.#send(view));
  }

  /** Sends every click that is not confirmed, without waiting for the one that is on its way. */
  flush(): void {
    for (const [kind, on] of this.#wishes) {
      for (const tally of this.#places(kind)) this.#write(tally, kind, on).catch(() => {});
    }
  }

  async hear({ id, counts }: Tally): Promise<void> {
    this.#heard.set(id, counts);
    for (let awaited: unknown; awaited !== this.#caughtUp; await awaited) awaited = this.#caughtUp;
    for (const it of this.tallies)
      if (it.id === id) it.counts = this.#heard.get(id) as Tally["counts"];
    this.#draw();
  }

  /** Tries until it has an answer, for as long as it is on the page. */
  load(attempt = 0): void {
    const [view] = this.views;
    this.#isStale = true;
    if (view && !this.isSending) this.#holdStream(this.#read(view, attempt));
  }

  async #read(view: View, attempt: number): Promise<void> {
    const turn = ++this.#turn;
    try {
      this.#token = await view.token(this);
      const found = await read(this.name, this.#token);
      if (turn !== this.#turn) return;
      [this.outline, this.tallies] = found;
      this.#isStale = false;
      this.#draw(this.#doubt?.every(([kind, on]) => this.has(kind) === on));
      this.#onRead(this.#token);
    } catch (error) {
      const refusal = refusalOf(error);
      if (turn !== this.#turn) return;
      for (const view of this.views) view.failed(this.name, refusal, false);
      if (!isTemporary(refusal)) return;
      await backOff(attempt);
      if (turn === this.#turn) this.load(attempt + 1);
    }
  }

  async #send(view: View): Promise<void> {
    this.isSending = true;
    ++this.#turn;
    for (let next = this.#nextWish(); next; next = this.#nextWish()) {
      const [kind, on] = next;
      const [tally, another] = this.#places(kind) as [Tally, Tally?];
      try {
        this.#token = await view.token(this);
        Object.assign(tally, await this.#write(tally, kind, on));
        if (another) continue;
        if (this.#wishes.get(kind) === on) this.#wishes.delete(kind);
        this.#draw();
        view.changed(this.name, kind, on, this.#confirmed());
      } catch (error) {
        const refusal = refusalOf(error);
        // The click may have counted, or the target may have been locked.
        this.#isStale ||= refusal.status !== 401;
        // `flush` has overtaken it.
        if (refusal.status === 412) continue;
        this.#doubt = [...this.#wishes];
        this.#wishes.clear();
        this.#draw();
        view.failed(this.name, refusal, true);
      }
    }
    this.isSending = false;
    if (this.#isStale) this.load();
  }

  async #write({ id }: Tally, kind: string, on: boolean): Promise<Tally> {
    const { host, type } = this.name;
    if (!this.#token && !this.outline?.guests) throw new Refusal(401, `${type} takes no guests`);
    const path = `reactions/${[type, id, kind].map(encodeURIComponent).join("/")}`;
    return call<Tally>(host, path, this.#token, on ? "PUT" : "DELETE").finally(tellOtherTabs);
  }

  /** An addition goes first: on an exclusive type it takes the other kind back in the same step. */
  #nextWish(): [string, boolean] | undefined {
    for (const [kind, on] of this.#wishes) {
      if (this.#holders(kind).length > 0 === on) this.#wishes.delete(kind);
    }
    return [...this.#wishes].find(([, on]) => on) ?? [...this.#wishes][0];
  }

  #holders(kind: string): Tally[] {
    return this.tallies.filter((it) => it.mine?.includes(kind));
  }

  /** Where a click on `kind` is written. */
  #places(kind: string): Tally[] {
    const holders = this.#holders(kind);
    return holders[0] ? holders : this.tallies.slice(0, 1);
  }

  #confirmed(): { counts: Counts; mine: string[] } {
    const kinds = this.outline?.kinds ?? [];
    const mine = kinds.filter((kind) => this.#holders(kind)[0]);
    const counts = kinds.map((kind) => [kind, this.count(kind, mine.includes(kind))]);
    return { counts: Object.fromEntries(counts), mine };
  }

  #holdStream(request: Promise<void>): void {
    this.#caughtUp = request.then(() => sleep(STREAM_LAG_MS));
  }

  #draw(isSaved?: boolean): void {
    for (const view of this.views) view.draw(isSaved);
  }
}
