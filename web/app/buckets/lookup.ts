/** One typed key's standing in the sketch. */

import type { Api } from "../host/api";
import { label, spelling } from "../host/keys";
import type { Problem, Sketch } from "../host/types";
import { byId, setText, showFacts, showVerdict } from "../ui/dom";
import * as format from "../ui/format";
import { type Finding, find } from "./excerpts";
import { keyVerdict } from "./verdicts";

/** What was typed, and what the host makes of it. */
export interface Answer {
  typed: string;
  found?: Finding & { key: string };
  problem?: string;
}

export class Lookup {
  readonly #input = byId("sought", HTMLInputElement);
  readonly #onChange: () => void;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
    this.#input.addEventListener("input", () => this.#await());
  }

  set(key: string): void {
    this.#input.value = label(key);
    this.#await();
  }

  /** `guess` is the bucket that the key is likely in. */
  async read(api: Api, guess: number): Promise<Answer> {
    const typed = this.#input.value;
    const name = spelling(typed.trim());
    if (!name) return { typed };
    // The host knows which spellings are one key, as `007` and `post:7` are.
    const reply = await api.json<{ key: string } | Problem>("dashboard/key", { query: { name } });
    if ("problem" in reply) return { typed, ...reply };
    return { typed, found: { ...reply, ...(await find(api, reply.key, guess)) } };
  }

  /** Returns whether that is still the question. */
  show({ typed, found, problem }: Answer, sketch: Sketch): boolean {
    if (typed !== this.#input.value) return false;
    if (problem) this.#say("Not a key", format.sentence(problem));
    if (!found) return true;
    showVerdict("standing", keyVerdict(found, sketch));
    setText(
      byId("standing-key"),
      label(found.key) === typed.trim() ? "" : `That is ${label(found.key)}.`,
    );
    showFacts("whereabouts", [
      ["Bucket", format.exact(found.bucket)],
      ["Fingerprint", format.fingerprint(found.fingerprint)],
      ["Estimate", format.exact(found.estimate ?? 0)],
    ]);
    byId("whereabouts").hidden = false;
    return true;
  }

  #await(): void {
    const isEmpty = this.#input.value.trim() === "";
    byId("finding").hidden = isEmpty;
    byId("no-finding").hidden = !isEmpty;
    this.#say(format.UNKNOWN, format.WAITING);
    this.#onChange();
  }

  #say(headline: string, detail: string): void {
    showVerdict("standing", { tone: "plain", headline, detail });
    setText(byId("standing-key"), "");
    byId("whereabouts").hidden = true;
  }
}
