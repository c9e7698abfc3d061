/** The element's limits and delays. In a file without imports, the bundler inlines them. */

/** The host's own limits. */
export const MAX_IDS = 100;
export const MAX_ID_BYTES = 255;
/** Half of what the host takes. */
export const MAX_QUERY_LENGTH = 16_000;
/** Below this, a click always changes the number that is shown. */
export const COMPACT_FROM = 10_000;

/** Long enough for a parser or a framework to add the page's other buttons. */
export const GATHER_MS = 20;
/** A stream's counts can be older than a reply, by half of this. They wait, so that the number does not flicker. */
export const STREAM_LAG_MS = 1_000;
export const STATUS_MS = 5_000;
export const TIMEOUT_MS = 10_000;
export const MAX_PAUSE_MS = 20_000;
