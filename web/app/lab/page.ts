/** The detector on a stream of the viewer's choice, scored against exact counts. */

import type { Score, Tally } from "thumbup-wasm";
import { byId, element, setText, showFacts } from "../ui/dom";
import * as format from "../ui/format";
import { keyCell } from "../ui/long-keys";
import type { News, Options, Recipe, Task } from "./messages";

const MOST_ROWS = 100;
const BUCKET_BYTES = 32;
const RETRY_MS = 3000;

export class LabPage {
  readonly #source = byId("lab-source", HTMLSelectElement);
  readonly #lines = byId("lab-lines", HTMLSelectElement);
  readonly #picker = byId("lab-file", HTMLInputElement);
  readonly #settings = byId("lab-settings", HTMLFormElement);
  readonly #progress = byId("lab-progress", HTMLProgressElement);
  #worker: Worker | undefined;
  readonly #stop = byId("lab-stop");
  #stream: File | Recipe | undefined;
  #name = "";
  #retry: number | undefined;
  #tally: Tally | undefined;
  /** The options that the worker is busy with. Changes made meanwhile collapse into one more run. */
  #running: Options | undefined;

  constructor() {
    for (const control of [this.#source, this.#lines]) {
      control.addEventListener("change", () => this.#generate());
    }
    this.#picker.addEventListener("change", () => {
      this.#open(this.#picker.files?.[0]);
      // Or choosing the same file again would do nothing.
      this.#picker.value = "";
    });
    this.#settings.addEventListener("input", () => this.#run());
    this.#settings.addEventListener("submit", (event) => event.preventDefault());
    this.#stop.addEventListener("click", () => {
      if (this.#stop.ariaDisabled === "true") return;
      if (!this.#worker) return this.#reload();
      this.#end();
      this.#showState("stopped", "");
    });
    // Anywhere in the window, or a near miss would make the browser leave the page.
    const isOpen = () => !byId("lab-page").hidden;
    addEventListener("dragover", (event) => isOpen() && event.preventDefault());
    addEventListener("drop", (event) => {
      if (!isOpen()) return;
      event.preventDefault();
      this.#open(event.dataTransfer?.files[0]);
    });
  }

  open(): void {
    if (!this.#stream) this.#generate();
  }

  #generate(): void {
    const [shape, skew] = this.#source.value.split(" ");
    const recipe = { shape, skew: Number(skew), lines: Number(this.#lines.value) } as Recipe;
    this.#lines.disabled = false;
    this.#load(recipe, this.#source.selectedOptions[0]?.text ?? "");
  }

  #open(file: File | undefined): void {
    if (!file) return;
    this.#source.value = "file";
    this.#lines.disabled = true;
    this.#load(file, file.name);
  }

  #load(stream: File | Recipe, name: string): void {
    [this.#stream, this.#name] = [stream, name];
    this.#reload();
  }

  /** A new worker for each stream: that cancels the last at once, and returns its memory. */
  #reload(): void {
    if (!this.#stream) return;
    this.#end();
    this.#worker = new Worker(new URL("lab.js", import.meta.url), { type: "module" });
    this.#worker.onmessage = ({ data }: MessageEvent<News>) => this.#hear(data);
    this.#worker.onerror = () => this.#hear({ outage: "The host cannot be reached." });
    this.#showSettings();
    this.#showBusy(0);
    setText(byId("lab-stream"), this.#name);
    this.#send({ load: this.#stream });
  }

  #end(): void {
    clearTimeout(this.#retry);
    this.#worker?.terminate();
    [this.#worker, this.#tally, this.#running] = [undefined, undefined, undefined];
  }

  #send(task: Task): void {
    this.#worker?.postMessage(task);
  }

  #hear(news: News): void {
    const ran = this.#running;
    if ("progress" in news) this.#showBusy(news.progress);
    else if ("outage" in news) {
      this.#end();
      this.#fail(`The lab could not be loaded. ${news.outage} Trying again`);
      this.#retry = setTimeout(() => this.#reload(), RETRY_MS);
    } else if ("tally" in news) this.#loaded(news.tally);
    else if (!this.#tally || !ran) {
      if ("failure" in news) this.#fail(`Cannot use ${this.#name}: ${news.failure}`);
    } else {
      this.#running = undefined;
      if (JSON.stringify(ran) !== JSON.stringify(this.#options())) this.#run();
      else if ("failure" in news) this.#fail(`These settings do not work: ${news.failure}`);
      else this.#showScore(news.score, news.ms, this.#tally);
    }
  }

  #loaded(tally: Tally): void {
    const { lines, distinct, skipped } = tally;
    const tooLong = skipped > 0 ? `; ${format.some(skipped, "line")} over 8 KiB left out` : "";
    if (lines === 0) {
      this.#fail(`Cannot use ${this.#name}: it holds no keys${tooLong}`);
      return;
    }
    this.#tally = tally;
    const size = `${format.some(lines, "line")}, ${format.count(distinct)} distinct${tooLong}`;
    setText(byId("lab-stream"), `${this.#name}: ${size}`);
    this.#run();
  }

  #options(): Options {
    const value = (id: string) => byId(id, HTMLInputElement).valueAsNumber;
    const width = 2 ** value("lab-memory") / BUCKET_BYTES;
    return { k: value("lab-k"), width, decay: value("lab-decay") };
  }

  #showSettings(): void {
    const { width, decay } = this.#options();
    const memory = width * BUCKET_BYTES;
    setText(byId("lab-memory-value"), format.bytes(memory));
    byId("lab-memory").ariaValueText = format.bytes(memory);
    setText(byId("lab-decay-value"), decay.toFixed(2));
  }

  #run(): void {
    this.#showSettings();
    if (!this.#tally || this.#running) return;
    if (!this.#settings.checkValidity()) {
      this.#fail("The number of keys must be a whole number, 1 to 16,000");
      return;
    }
    this.#running = this.#options();
    this.#showBusy(undefined);
    this.#send({ run: this.#running });
  }

  #showBusy(progress: number | undefined): void {
    this.#showState(this.#tally ? "running" : "loading", "");
    if (progress === undefined) this.#progress.removeAttribute("value");
    else this.#progress.value = progress;
  }

  #fail(message: string): void {
    this.#showState("failed", format.sentence(message));
  }

  #showState(state: "loading" | "running" | "done" | "failed" | "stopped", failure: string): void {
    byId("lab-result").dataset.state = state;
    setText(byId("lab-failure"), failure);
    setText(this.#stop, this.#worker ? "Stop" : "Start");
    this.#stop.ariaDisabled = String(
      this.#worker !== undefined && ["done", "failed"].includes(state),
    );
  }

  #showScore({ found, wanted, error, memoryBytes, keys }: Score, ms: number, tally: Tally): void {
    this.#showState("done", "");
    const tone = found >= 0.99 * wanted ? "good" : found >= 0.9 * wanted ? "warning" : "bad";
    showFacts("lab-figures", [
      ["Precision", format.percent(found, wanted), tone],
      ["Found", `${format.count(found)} of ${format.count(wanted)}`],
      ["Mean count error", error > 1 ? `${format.count(100 * error)}%` : format.percent(error, 1)],
      ["Memory in all", format.bytes(memoryBytes)],
      ["Exact counting needs", format.bytes(tally.exactBytes)],
      ["Keys a second", ms < 5 ? format.UNKNOWN : format.compact((1000 * tally.lines) / ms)],
    ]);
    // Past the first rows, only what the detector missed is news.
    const rows = [...keys.entries()].filter(([index, key]) => index < MOST_ROWS || !key.listed);
    byId("lab-keys").replaceChildren(
      ...rows.slice(0, 2 * MOST_ROWS).map(([index, { key, count, estimate, listed }]) => {
        const badge = element("span", "badge", listed ? "Yes" : "No");
        badge.dataset.state = listed ? "Yes" : "Missed";
        return element(
          "tr",
          "",
          element("td", "rank", String(index + 1)),
          keyCell(format.keyLabel(key)),
          element("td", "count", format.exact(count)),
          element("td", "count", format.exact(estimate)),
          element("td", "cached", badge),
        );
      }),
    );
  }
}
