/** Imposing and lifting a lock or a ban. Each has its own button, so none changes its meaning. */

import { messageOf, NoAnswer, type Request } from "../host/api";
import type { Session } from "../host/page";
import { byId, onAction, setText } from "../ui/dom";
import * as format from "../ui/format";

export interface Subject {
  /** Takes `PUT` and `DELETE`. */
  path: string;
  isOn: boolean;
  state: string;
}

export class Switch {
  readonly #session: Session;
  readonly #id: string;
  readonly #options: (() => object) | undefined;
  #subject: Subject | undefined;
  /** A new object for each request, so that a late answer leaves another subject alone. */
  #pending: Request | undefined;

  /** `id` is that of its element in index.html, and starts those of its parts. */
  constructor(session: Session, id: string, options?: () => object) {
    [this.#session, this.#id, this.#options] = [session, id, options];
    onAction(byId(`${id}-on`), () => void this.#send({ method: "PUT", body: options?.() }));
    onAction(byId(`${id}-off`), () => void this.#send({ method: "DELETE" }));
  }

  show(subject: Subject | undefined): void {
    if (subject?.path !== this.#subject?.path) {
      this.#pending = undefined;
      setText(byId(`${this.#id}-failure`), "");
    }
    this.#subject = subject;
    byId(this.#id).hidden = !subject;
    const state = byId(`${this.#id}-state`);
    setText(state, this.#pending ? format.WAITING : (subject?.state ?? ""));
    state.dataset.tone = subject?.isOn && !this.#pending ? "warning" : "plain";
    // With other options, imposing it again changes it.
    const canImpose = !subject?.isOn || this.#options !== undefined;
    // Not `disabled`, which would take the focus away.
    byId(`${this.#id}-on`).ariaDisabled = String(!!this.#pending || !canImpose);
    byId(`${this.#id}-off`).ariaDisabled = String(!!this.#pending || !subject?.isOn);
  }

  async #send(request: Request): Promise<void> {
    if (!this.#subject) return;
    this.#pending = request;
    setText(byId(`${this.#id}-failure`), "");
    this.show(this.#subject);
    let failure = "";
    try {
      await this.#session.api().bytes(this.#subject.path, request);
    } catch (error) {
      const doubt = error instanceof NoAnswer ? " It may or may not have made the change." : "";
      failure = messageOf(error) + doubt;
    }
    if (this.#pending !== request) return;
    this.#pending = undefined;
    setText(byId(`${this.#id}-failure`), failure);
    if (failure) this.show(this.#subject);
    this.#session.refresh();
  }
}
