/** One typed key's standing in the sketch. */

import type { Api } from "../host/api";
import { KeyField } from "../host/key-field";
import { label } from "../host/keys";
import type { Problem, Sketch } from "../host/types";
import { byId, setText, showFacts, showVerdict } from "../ui/dom";
import * as format from "../ui/format";
import { type Finding, find } from "./excerpts";
import { keyVerdict } from "./verdicts";

/** What the host makes of one version of the field. */
export interface Answer {
  version: number;
  found?: Finding & { key: string };
  problem?: string;
}

export class Lookup {
  readonly #field = new KeyField("sought", () => this.#await());
  readonly #onChange: () => void;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  set(key: string): void {
    this.#field.set(key);
  }

  /** `guess` is the bucket that the key is likely in. */
  async read(api: Api, guess: number): Promise<Answer> {
    const { version } = this.#field;
    const request = async (name: string): Promise<Answer> => {
      // The host knows which spellings are one key, as `007` and `post:7` are.
      const reply = await api.json<{ key: string } | Problem>("dashboard/key", { query: { name } });
      if ("problem" in reply) return { version, ...reply };
      return { version, found: { ...reply, ...(await find(api, reply.key, guess)) } };
    };
    return (await this.#field.read(request, ({ found }) => !!found?.estimate)) ?? { version };
  }

  /** Returns whether that is still the question. */
  show({ version, found, problem }: Answer, sketch: Sketch): boolean {
    if (version !== this.#field.version) return false;
    if (problem) this.#say("Not a key", format.sentence(problem));
    if (!found) return true;
    showVerdict("standing", keyVerdict(found, sketch));
    setText(
      byId("standing-key"),
      label(found.key) === this.#field.text ? "" : `That is ${label(found.key)}.`,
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
    const isEmpty = this.#field.text === "";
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
