/** What `thumbup proxy` sends to its page, and what the page makes of it. */

import type { Verdict } from "../ui/dom";
import * as format from "../ui/format";

/** Rates are for each second, and the rest are shares of the key's uses. */
export interface Row {
  /** The key, already escaped. */
  label: string;
  rate: number;
  bytes: number;
  writes: number;
  spared: number;
  /** Why most of its reads go to Redis. */
  reason: keyof typeof REASONS | null;
  readers: Clients;
  writers: Clients;
}

export interface Clients {
  busiest: { address: string; share: number }[];
  count: number;
}

/** By their names in `host/proxy/src/reason.rs`. */
export const REASONS = {
  Excluded: "Left out by --only or --never",
  Command: "Its command cannot be cached",
  Connection: "Read after WATCH, beside writes in a transaction, or on new connections",
  Pipeline: "Read in pipelines with other commands",
  Cold: "Its commands are too rare, or seldom the same",
  Changing: "It changes or expires too often",
  Reply: "Its reply is an error or too large, or PTTL is refused",
  Untracked: "Redis does not tell of its changes",
  OtherServer: "Its readers reach another server than the proxy tracks",
  FieldExpiry: "Redis has hashes whose fields expire",
  Cost: "Caching it would cost Redis more than it saves",
};

/** `host/proxy/src/report/page.rs` has the same shape. */
export interface View {
  observing: boolean;
  /** The age that a hit may have: of all keys, or of those in `--stale-ok`. */
  maxStaleMs: number | null;
  allStaleOk: boolean;
  seconds: number;
  commands: number;
  bytes: number;
  /** Less the proxy's own, so it may be below zero. */
  sparedCommands: number;
  sparedBytes: number;
  clients: number;
  memory: number;
  maxMemory: number;
  /** `trouble` says why a node is not tracked. */
  nodes: { name: string; trouble: string | null; down: boolean }[];
  keys: Row[];
}

export function spared(view: View): Verdict {
  const { commands, sparedCommands, sparedBytes, seconds, observing } = view;
  if (commands === 0) {
    return {
      tone: "plain",
      headline: "No traffic",
      detail: `No command in the last ${seconds} s.`,
    };
  }
  const bytes = `And ${format.percent(sparedBytes, 1)} of the replies' bytes, over the last ${seconds} s.`;
  const own =
    sparedCommands < 0
      ? `The proxy's own commands ${observing ? "would add" : "add"} ${format.percent(-sparedCommands, 1)}.`
      : "The proxy's own commands are counted.";
  return {
    tone: sparedCommands > 0 && !observing ? "good" : "plain",
    headline:
      sparedCommands > 0 ? `${format.percent(sparedCommands, 1)} of commands` : "No commands",
    detail: `${bytes} ${own}${observing ? " With --observe, Redis still gets them all." : ""}`,
  };
}

export function traffic({ commands, bytes, clients, memory, maxMemory }: View): Verdict {
  const used = `The cache uses ${format.percent(memory, maxMemory)} of its memory.`;
  return {
    tone: "plain",
    headline: `${format.rate(commands)} commands/s`,
    detail: `${format.some(clients, "client")}, and ${format.bytes(bytes)} of replies a second. ${used}`,
  };
}

export function freshness({ nodes, maxStaleMs, allStaleOk }: View): Verdict {
  const down = nodes.filter((node) => node.down);
  const troubled = down.length > 0 ? down : nodes.filter((node) => node.trouble !== null);
  const [first] = troubled;
  const others = troubled.length > 1 ? ` and ${troubled.length - 1} more` : "";
  const cause = `${first?.name}${others}: ${first?.trouble}`;
  if (first?.down)
    return { tone: "bad", headline: "Redis is down", detail: `No answer from ${cause}` };
  if (maxStaleMs === null) {
    if (first)
      return { tone: "warning", headline: "Not caching", detail: `No tracking on ${cause}` };
    return {
      tone: "good",
      headline: "Never stale",
      detail: "Redis confirms each hit before it is served.",
    };
  }
  const headline = `Up to ${format.milliseconds(maxStaleMs)} stale`;
  if (first) return { tone: "warning", headline, detail: `No tracking on ${cause}` };
  const keys = allStaleOk ? "Hits" : "Hits of the keys in --stale-ok";
  const detail = `${keys} are not confirmed. Redis tells of each change, normally in milliseconds.`;
  return { tone: "good", headline, detail };
}

/** A line for each of the busiest. */
export function clients({ busiest, count }: Clients): string {
  if (count === 1) return busiest[0]?.address ?? "";
  const lines = busiest.map((it) => `${it.address} (${format.percent(it.share, 1)})`);
  if (count > busiest.length) lines.push(`and ${count - busiest.length} more`);
  return lines.join("\n");
}
