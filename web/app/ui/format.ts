/** Values as text. */

/** Stands for a figure that is not known. */
export const UNKNOWN = "–";
export const WAITING = "Waiting for the host's answer.";

const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });

export function compact(value: number): string {
  return short.format(value);
}

export function count(value: number): string {
  return (value < 1e6 ? grouped : short).format(value);
}

/** With every digit. */
export function exact(value: number): string {
  return grouped.format(value);
}

/** One of the host's reasons, as a sentence. */
export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;
}

export function rate(perSecond: number | undefined): string {
  if (perSecond === undefined) return UNKNOWN;
  return perSecond > 0 && perSecond < 9.95 ? perSecond.toFixed(1) : count(perSecond);
}

export function percent(part: number, whole: number): string {
  if (whole <= 0) return UNKNOWN;
  const value = Math.min((100 * part) / whole, 100);
  if (value === 0 || value === 100) return `${value}%`;
  return value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`;
}

export function time(atMs: number): string {
  return clock.format(atMs);
}

export function duration(ms: number): string {
  const seconds = Math.max(Math.round(ms / 1000), 0);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

/** A key with everything invisible or not UTF-8 escaped. Different keys give different labels. */
export function keyLabel(key: string | Uint8Array): string {
  if (typeof key !== "string") return Array.from(key, byteLabel).join("");
  return key.replace(/[\\\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    return code < 0x80 ? byteLabel(code) : `\\u{${code.toString(16)}}`;
  });
}

function byteLabel(byte: number): string {
  if (byte === 0x5c) return "\\\\";
  if (byte >= 0x20 && byte < 0x7f) return String.fromCharCode(byte);
  return `\\x${byte.toString(16).padStart(2, "0")}`;
}

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 3);
  return `${Number((size / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

export function milliseconds(ms: number | null | undefined): string {
  if (ms === null || ms === undefined) return UNKNOWN;
  return ms < 1000 ? `${Number(ms.toPrecision(2))} ms` : `${Number((ms / 1000).toPrecision(2))} s`;
}

/** "1 like", "2 likes". */
export function some(amount: number, noun: string): string {
  return `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function fingerprint(value: number): string {
  return value.toString(16).padStart(4, "0");
}
