/** The three answers at the top of the overview, and the facts behind the last. */

import { label } from "../host/keys";
import type { Moment, Setup } from "../host/types";
import type { Tone, Verdict } from "../ui/dom";
import * as format from "../ui/format";

/** A key with this share of all requests, at this rate, is worth a look. */
const VIRAL = { share: 0.25, perSecond: 100 };
/** A barred key with this share of all reads is worth a word. */
const BARRED_SHARE = 0.05;
/** From this many reads a second, a key would have entered L1 by now. */
const HOT_PER_SECOND = 10;
const REFUSED_SHARE = 0.01;
/** Flushing takes a tenth of a second. */
const LATE_SECONDS = 5;
/** How long a possible loss stays the headline. */
const NEWS_MS = 15 * 60_000;

const SINK_NAMES: Record<string, string> = {
  amqp: "RabbitMQ",
  rocketmq: "RocketMQ",
  webhook: "the webhook",
};

export function noVerdict(why: string): Verdict {
  return { tone: "plain", headline: format.UNKNOWN, detail: why };
}

export function hottestVerdict(moment: Moment): Verdict {
  if (!moment.hottest) return { tone: "plain", headline: "None", detail: "No key is in use." };
  const { key, title, requests, share } = moment.hottest;
  const load = `${format.rate(requests)} a second, ${format.percent(share, 1)} of traffic`;
  return {
    tone: share >= VIRAL.share && requests >= VIRAL.perSecond ? "warning" : "plain",
    headline: label(key),
    detail: title ? `${load}: ${title}` : `${load}.`,
  };
}

export function cacheVerdict(moment: Moment): Verdict {
  const { hottest, barred, user_lookups, safety } = moment;
  const [, l1, l2, database, stale, , , , edge] = moment.traffic;
  const reads = edge + l1 + l2 + database + stale;
  const detail = `${format.percent(edge + l1 + l2, reads)} of reads come from a cache. The database answers ${format.rate(database)} a second.`;

  if (safety.refused_reads > REFUSED_SHARE * reads) {
    const refused = `${format.rate(safety.refused_reads)} a second get 503.`;
    return { tone: "bad", headline: "Refusing reads", detail: `${refused} ${detail}` };
  }
  if (stale > 0) {
    const old = `${format.percent(stale, reads)} of reads get an old value, since a back end fails or is slow.`;
    return { tone: "warning", headline: "Serving stale data", detail: old };
  }
  if (safety.limited > reads + moment.traffic[5]) {
    const limited = `${format.rate(safety.limited)} a second get 429, for asking too often.`;
    return { tone: "warning", headline: "Limiting most requests", detail: limited };
  }
  if (barred && (barred.key === hottest?.key || barred.share >= BARRED_SHARE)) {
    const headline = barred.key === hottest?.key ? "It is barred from L1" : "A hot key is barred";
    const past = `${format.rate(barred.rate)} reads a second of ${label(barred.key)} go to the back ends.`;
    return { tone: "warning", headline, detail: past };
  }
  if (hottest && hottest.writes > hottest.requests / 2) {
    const writes = `${format.percent(hottest.writes, hottest.requests)} of its requests are writes, which all reach the database.`;
    return {
      tone: "plain",
      headline: "No cache absorbs writes",
      detail: reads > 0 ? `${writes} ${detail}` : writes,
    };
  }
  if (reads === 0) return { tone: "plain", headline: "Idle", detail: "Nobody is reading." };
  if (hottest?.cached) {
    if (user_lookups > reads / 2) {
      const asks = `${format.rate(user_lookups)} reads a second ask it what their user has given.`;
      return { tone: "plain", headline: "Absorbing only the counts", detail: `${detail} ${asks}` };
    }
    if (database > reads / 2) return { tone: "plain", headline: "Most reads miss", detail };
    return { tone: "good", headline: "Absorbing it", detail };
  }
  if (hottest && hottest.requests - hottest.writes >= HOT_PER_SECOND) {
    return { tone: "warning", headline: "It is not in L1", detail };
  }
  return { tone: "plain", headline: "Nothing to absorb", detail };
}

/** The headline is that of the worst present fault, and no fault or recent loss goes untold. */
export function likesVerdict(moment: Moment, setup: Setup): Verdict {
  const all = [...presentFaults(moment, setup), ...recentLosses(moment)];
  if (all[0]) return { ...all[0], detail: all.map(({ detail }) => detail).join(" ") };
  const how =
    setup.ack === "journal" ? "the database is keeping up" : "each committed before its reply";
  return say("good", "Safe", `${format.rate(moment.traffic[5])} a second, ${how}.`);
}

function say(tone: Tone, headline: string, detail: string): Verdict {
  return { tone, headline, detail };
}

/** The worst first. */
function* presentFaults({ safety, traffic }: Moment, { ack }: Setup): Generator<Verdict> {
  const down = (hosts: number) =>
    hosts < safety.hosts ? `is down for ${format.some(hosts, "host")}` : "is down";
  const lacksJournal = ack === "journal" && safety.redis_down > 0;
  const lacksDatabase = safety.database_down > 0;
  const refused = `${format.rate(safety.refused_likes)} a second get 503: ${safety.refusal}.`;
  const waiting = `At least ${format.some(safety.backlog, "like")} in Redis, the oldest for ${format.duration(1000 * safety.oldest_seconds)}.`;

  if (lacksJournal) {
    const away = `Redis ${down(safety.redis_down)}. Unflushed likes depend on what it has kept.`;
    yield say("bad", "Refused", safety.refusal?.includes("memory") ? refused : away);
  }
  if (lacksDatabase) {
    const away = `The database ${down(safety.database_down)}.`;
    if (ack !== "journal") yield say("bad", "Refused", `${away} No acknowledged like is lost.`);
    else yield say("bad", "Waiting for the database", lacksJournal ? away : `${away} ${waiting}`);
  }
  if (lacksJournal || lacksDatabase) return;
  if (safety.refused_likes > REFUSED_SHARE * traffic[5]) yield say("bad", "Refused", refused);
  if (safety.oldest_seconds >= LATE_SECONDS) {
    yield say("warning", "Flushing is late", `The database is not keeping up. ${waiting}`);
  }
}

/** The latest first. */
function recentLosses({ at, safety: { recovered_at, dead_letter_at } }: Moment): Verdict[] {
  const [restartMs, setAsideMs] = [recovered_at ?? 0, dead_letter_at ?? 0];
  const restart = `Redis restarted or failed over at ${format.time(restartMs)}. Only likes unflushed then are at risk.`;
  const setAside = `At ${format.time(setAsideMs)} likes could not be read or stored. See thumbup_dead_letter.`;
  return [
    { atMs: restartMs, ...say("warning", "Some may be lost", restart) },
    { atMs: setAsideMs, ...say("warning", "Some were set aside", setAside) },
  ]
    .filter(({ atMs }) => at - atMs < NEWS_MS)
    .sort((a, b) => b.atMs - a.atMs);
}

export function safetyFacts(moment: Moment | undefined, setup: Setup): [string, string, Tone][] {
  const safety = moment?.safety;
  const fact = (name: string, value: string, tone: Tone): [string, string, Tone] =>
    safety ? [name, value, tone] : [name, format.UNKNOWN, "plain"];
  const { hosts = 0, most_hosts = 0, redis_down = 0, database_down = 0 } = safety ?? {};
  const { backlog = 0, oldest_seconds = 0, dropped_samples = 0 } = safety ?? {};

  const state = (name: string, down: number) => {
    const forWhom = down < hosts ? ` for ${format.some(down, "host")}` : "";
    return down > 0 ? fact(name, `Down${forWhom}`, "bad") : fact(name, "Up", "good");
  };
  const journal = (name: string, value: string) => {
    if (setup.ack !== "journal") return fact(name, "No journal", "plain");
    if (redis_down > 0) return fact(name, "Unknown", "warning");
    return fact(name, value, oldest_seconds >= LATE_SECONDS ? "warning" : "plain");
  };
  const seen = () => {
    if (!setup.redis) return fact("Hosts seen", "Only this one", "plain");
    if (safety?.cut_off) return fact("Hosts seen", "Only this one", "warning");
    if (hosts < most_hosts) return fact("Hosts seen", `${hosts}, was ${most_hosts}`, "warning");
    return fact("Hosts seen", String(hosts), "plain");
  };
  const sink = ([name, seconds]: [string, number]) => {
    const label = `Events to ${SINK_NAMES[name] ?? name}`;
    if (database_down >= hosts) return fact(label, "Unknown", "warning");
    const lag = seconds > 0 ? `${format.duration(1000 * seconds)} behind` : "Up to date";
    return fact(label, lag, seconds >= LATE_SECONDS ? "warning" : "good");
  };
  return [
    journal("Unflushed likes", format.count(backlog)),
    journal("Oldest", backlog > 0 ? format.duration(1000 * oldest_seconds) : "None"),
    setup.redis ? state("Redis", redis_down) : fact("Redis", "Not in use", "plain"),
    state("Database", database_down),
    seen(),
    fact("Samples dropped", format.count(dropped_samples), dropped_samples ? "warning" : "plain"),
    ...Object.entries(safety?.sinks ?? {}).map(sink),
  ];
}
