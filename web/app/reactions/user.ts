/** One user's ban. */

import { type Api, messageOf } from "../host/api";
import type { Session } from "../host/page";
import type { Problem, User } from "../host/types";
import { byId, setText } from "../ui/dom";
import * as format from "../ui/format";
import { Switch } from "./switch";

const STATES: Record<User["ban"], string> = {
  none: "is not banned.",
  hidden: "is banned. Their reactions do not count.",
  kept: "is banned. Their reactions still count.",
  lifting: "is no longer banned. Their reactions are coming back.",
};

export class UserPanel {
  readonly #id = byId("user", HTMLInputElement);
  readonly #keep = byId("ban-keep", HTMLInputElement);
  readonly #ban: Switch;

  constructor(session: Session, onInput: () => void) {
    this.#ban = new Switch(session, "ban", () => ({ keep_reactions: this.#keep.checked }));
    this.#id.addEventListener("input", () => {
      this.#show(undefined);
      onInput();
    });
  }

  /** A failure spoils only this panel. */
  async read(api: Api): Promise<() => void> {
    // Not trimmed or decoded: spaces and % can be part of an id.
    const id = this.#id.value;
    const failed = (error: unknown): Problem => ({ problem: messageOf(error) });
    const answer = id
      ? await api.json<User | Problem>("dashboard/user", { query: { id } }).catch(failed)
      : undefined;
    return () => {
      if (this.#id.value === id) this.#show(answer);
    };
  }

  clear(): void {
    [this.#id.value, this.#keep.checked] = ["", false];
    this.#show(undefined);
  }

  #show(answer: User | Problem | undefined): void {
    const user = answer && "ban" in answer ? answer : undefined;
    byId("no-user").hidden = this.#id.value !== "";
    const waiting = this.#id.value && !answer ? format.WAITING : "";
    setText(
      byId("user-problem"),
      answer && "problem" in answer ? format.sentence(answer.problem) : waiting,
    );
    this.#ban.show(
      user && {
        path: `v1/users/${encodeURIComponent(user.id)}/ban`,
        isOn: user.ban === "hidden" || user.ban === "kept",
        state: `“${format.keyLabel(user.id)}” ${STATES[user.ban]}`,
      },
    );
  }
}
