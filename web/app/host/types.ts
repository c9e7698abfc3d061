/** What the host sends. `host/server/src/dashboard` has the same shapes. Times are in ms since 1970. */

export interface Setup {
  ack: "database" | "journal";
  database: "sqlite" | "mysql" | "postgres" | "vitess";
  redis: boolean;
  demo: boolean;
  /** False for the view key. */
  can_edit: boolean;
}

export type Measure = "requests" | "reads" | "writes" | "bytes" | "time";
export type Scope = "fleet" | "host";
export type Rule = "pin" | "bar";

/** Rates are per second. `database` has all that it is asked, and a cache only the reads that spare it. */
export type Point = [
  at: number,
  l1: number,
  l2: number,
  database: number,
  stale: number,
  likes: number,
  errors: number,
  p99Ms: number | null,
  edge: number,
];

export interface Name {
  key: string;
  title?: string;
}

export interface Row extends Name {
  requests: number;
  writes: number;
  /** By the measure that ranks, as are `share` and `trend`. Time is in microseconds. */
  rate: number;
  share: number;
  /** The last minute, oldest first, in hundredths of its highest. `null` is not known. */
  trend: (number | null)[];
  cached: boolean;
  rule?: Rule;
}

export interface Safety {
  hosts: number;
  most_hosts: number;
  /** This host cannot reach Redis, and so hears from no other. */
  cut_off: boolean;
  /** How many hosts cannot reach it. */
  redis_down: number;
  database_down: number;
  backlog: number;
  oldest_seconds: number;
  /** How many seconds each sink of events is behind. */
  sinks: Record<string, number>;
  dropped_samples: number;
  /** Replies of 503 a second, lately, and why likes got them. */
  refused_likes: number;
  refused_reads: number;
  refusal: string | null;
  /** Replies of 429 a second, lately. */
  limited: number;
  recovered_at: number | null;
  dead_letter_at: number | null;
}

export interface Change extends Name {
  at: number;
  change: "entered" | "expelled" | "cooled";
}

export interface Moment {
  at: number;
  traffic: Point;
  /** Reads a second that asked the database about their user. */
  user_lookups: number;
  /** The target with the most requests, and the barred key with the most reads. */
  hottest: Row | null;
  barred: Row | null;
  keys: Row[];
  /** How many keys a ranking of this age has at most. */
  depth: number;
  /** Only for a moment that was asked for. */
  rules?: Standing[];
  safety: Safety;
  events: Change[];
  entered: number;
  left: number;
}

export interface Overview {
  points: Point[];
  moment: Moment | null;
  types: string[];
}

export interface Standing {
  key: string;
  rule: Rule;
  until: string | number | null;
}

export interface Ranking {
  type: string;
  targets: (Name & { count: number })[];
  stale: boolean;
  problem: string | null;
}

export interface Trending {
  types: string[];
  rankings: Ranking[];
}

/** Why a question has no answer, though the host is well. */
export interface Problem {
  problem: string;
}

export interface Counts {
  name: Name;
  counts: [kind: string, count: number][];
  cached: boolean;
  locked: boolean;
}

export interface User {
  id: string;
  ban: "none" | "hidden" | "kept" | "lifting";
}

export interface Sketch {
  k: number;
  width: number;
  depth: number;
  min_count: number;
  /** The count at which one more key would be hot. */
  bar: number;
  hot: number;
  highest: number;
  used_cells: number;
  full_buckets: number;
  takeovers: number;
  fades_in_seconds: number;
  /** Over the last period: the keys that should be listed, and those of them that are. */
  recall: { wanted: number; found: number } | null;
}
