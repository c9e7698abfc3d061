/** What the page shows in each state of its link to the host. */

import type { Setup } from "../host/types";
import { byId, element, setText } from "./dom";
import * as format from "./format";

export type Connection =
  | { state: "signed-out"; refused: boolean }
  | { state: "loading" }
  | { state: "live" }
  /** The proxy or the watch answers, and its Redis does not. */
  | { state: "down" }
  /** The watch has ended, and its result stays. */
  | { state: "over" }
  /** The viewer holds a past moment. */
  | { state: "paused" }
  /** The page in view needs no host. */
  | { state: "local" }
  /** Requests fail, and the board shows the last good reading. */
  | { state: "old"; cause: string; sinceMs: number }
  /** Requests fail, and there is nothing to show. */
  | { state: "error"; cause: string };

const LABELS: Record<Connection["state"], string> = {
  "signed-out": "Signed out",
  loading: "Connecting",
  live: "Live",
  down: "Redis is down",
  over: "Ended",
  paused: "Paused",
  local: "In this browser",
  old: "Reconnecting",
  error: "No data",
};

const DATABASES = { sqlite: "SQLite", mysql: "MySQL", postgres: "PostgreSQL", vitess: "Vitess" };

/** What is shown while requests succeed. */
let whileAnswered: "live" | "down" | "over" = "live";

/** For a page whose server can answer without having live figures. */
export function setAnsweredState(state: typeof whileAnswered): void {
  whileAnswered = state;
}

export interface Actions {
  signIn(apiKey: string): void;
  signOut(): void;
  retry(): void;
}

export class ConnectionView {
  readonly #input = byId("api-key", HTMLInputElement);
  #ageTimer: number | undefined;

  constructor(actions: Actions) {
    byId("sign-in").addEventListener("submit", (event) => {
      event.preventDefault();
      const apiKey = this.#input.value.trim();
      this.#input.value = "";
      actions.signIn(apiKey);
    });
    byId("sign-out").addEventListener("click", actions.signOut);
    byId("retry").addEventListener("click", actions.retry);
  }

  showSetup({ ack, database, redis, can_edit }: Setup): void {
    const names = [DATABASES[database], redis ? "Redis" : "No Redis", `Ack: ${ack}`];
    if (!can_edit) names.push("View only");
    byId("setup").replaceChildren(...names.map((name) => element("li", "", name)));
    document.body.dataset.canEdit = String(can_edit);
  }

  show(link: Connection): void {
    const connection: Connection = link.state === "live" ? { state: whileAnswered } : link;
    const { state } = connection;
    document.body.dataset.state = state;
    setText(byId("status"), LABELS[state]);
    byId("board").hidden = state === "signed-out" || state === "error";
    byId("board").ariaBusy = String(state === "loading");
    byId("board").inert = state === "loading";
    byId("sign-in").hidden = state !== "signed-out";
    byId("sign-out").hidden = state === "signed-out" || state === "local";
    byId("failure").hidden = state !== "error";
    byId("old-data").hidden = state !== "old";
    clearInterval(this.#ageTimer);

    if (state === "signed-out") {
      byId("refusal").hidden = !connection.refused;
      this.#input.ariaInvalid = String(connection.refused);
      this.#input.focus();
    } else if (state === "error") {
      setText(byId("failure-cause"), connection.cause);
    } else if (state === "old") {
      const tellAge = () => {
        const age = format.duration(Date.now() - connection.sinceMs);
        const when = `This data is ${age} old, from ${format.time(connection.sinceMs)}.`;
        setText(byId("old-data"), `${when} ${connection.cause} Trying again.`);
      };
      tellAge();
      this.#ageTimer = setInterval(tellAge, 1000);
    }
  }
}
