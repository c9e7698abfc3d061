/** What `thumbup watch` sends to its page, and what the page makes of it. */

import type { Verdict } from "../ui/dom";
import * as format from "../ui/format";

/** Rates are for each second in which the row's node was heard. */
export interface Row {
  /** The key, already escaped. */
  label: string;
  /** Some of its uses may not have been seen: in some second it was not wholly among the top keys. */
  isLowerBound: boolean;
  rate: number;
  writes: number | null;
  /** The share of one core. */
  cores: number | null;
  share: number;
  shape: string | null;
  slot: number | null;
  node: string | null;
}

/** `host/tools/src/commands/watch/json.rs` has the same shape. */
export interface View {
  subject: string;
  heading: string;
  unit: keyof typeof UNITS;
  rankedBy: keyof typeof UNITS;
  seconds: number;
  secondsLeft: number | null;
  /** Null if no node was heard. */
  rate: number | null;
  busy: number | null;
  loads: string[];
  over: boolean;
  byHotkeys: boolean;
  /** The outages of the whole run. */
  gaps: string[];
  troubles: string[];
  warnings: string[];
  advice: string;
  keys: Row[];
  /** With `*` for ids. They include the keys that are not listed. */
  patterns: Row[];
}

export const UNITS = {
  count: { heading: "Uses/s", noun: "uses", text: format.rate },
  bytes: { heading: "Bytes/s", noun: "bytes in and out", text: format.bytes },
  microseconds: {
    heading: "CPU/s",
    noun: "time in commands",
    text: (microseconds: number) => format.milliseconds(microseconds / 1000),
  },
};

const BUSY = 0.7;

export function span({ over, seconds }: View): string {
  return `${over ? "the whole" : "the last"} ${seconds} s`;
}

/** Whether no primary answers. */
export function isDown({ rate, troubles }: View): boolean {
  return rate === null && troubles.length > 0;
}

/** What the viewer must know to trust the figures of these rows. */
export function notes(view: View, rows: Row[]): string[] {
  const cut = view.byHotkeys
    ? "HOTKEYS lists 64 keys a second, so a row with ≥ may be counted too low; --monitor sees every key"
    : "only the top 300 of each second are kept, so a row with ≥ may be counted too low";
  const outages = view.over ? view.gaps : view.troubles;
  return [...outages, ...view.warnings, ...(rows.some((row) => row.isLowerBound) ? [cut] : [])];
}

function unknown(view: View): Verdict {
  const detail = isDown(view) ? "Redis does not answer." : "No answer yet.";
  return { tone: "plain", headline: "Unknown", detail };
}

export function load(view: View): Verdict {
  const { rate, busy, loads, unit } = view;
  if (rate === null) return unknown(view);
  const traffic = `${UNITS[unit].text(rate)} ${unit === "count" ? "uses " : ""}a second`;
  const detail = `${loads[0]}. In all, ${traffic} over ${span(view)}.`;
  if (busy === null) return { tone: "plain", headline: "Unknown", detail };
  const headline = `${format.percent(busy, 1)} of a core`;
  return { tone: busy >= BUSY ? "warning" : "plain", headline, detail };
}

export function hottest(view: View): Verdict {
  const [first] = view.keys;
  if (view.rate === null) return unknown(view);
  if (!first) return { tone: "plain", headline: "None", detail: "No command has named a key." };
  const where = first.node === null ? "" : `, on ${first.node}`;
  const share = `${first.isLowerBound ? "At least " : ""}${format.percent(first.share, 1)}`;
  const detail = `${share} of all ${UNITS[view.rankedBy].noun}${where}.`;
  return { tone: "plain", headline: first.label, detail };
}

export function state({ subject, over, gaps, troubles, seconds, secondsLeft }: View): Verdict {
  if (over) {
    const detail = `${subject}. This is the result of ${format.duration(1000 * seconds)}. To watch for longer, run it again with --seconds ${Math.max(600, 10 * seconds)}.`;
    return gaps.length > 0
      ? { tone: "warning", headline: "Over, with gaps", detail }
      : { tone: "plain", headline: "Over", detail };
  }
  const left =
    secondsLeft === null
      ? "Until Ctrl-C."
      : `${format.duration(1000 * secondsLeft)} left; --seconds sets how long it runs.`;
  if (troubles.length > 0) {
    return { tone: "bad", headline: "Incomplete", detail: `${subject}. Trying again. ${left}` };
  }
  const earlier = gaps.length > 0 ? ` Earlier, ${gaps.join(", and ")}.` : "";
  return { tone: "good", headline: "Running", detail: `${subject}. ${left}${earlier}` };
}
