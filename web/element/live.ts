/** Live counts: one stream for each type, while the page is visible. */

import { fitsOneRequest, queryOf } from "./feeds";
import { backOff, send } from "./host";
import { MAX_IDS } from "./limits";
import type { Target } from "./target";

let control: AbortController | undefined;

/** Replaces the page's streams with those that `targets` need. */
export function follow(targets: Map<string, Target>): void {
  control?.abort();
  control = new AbortController();
  const live = [...targets.values()].filter((it) => [...it.views].some((view) => view.isLive()));
  for (const target of document.hidden ? [] : live) {
    const { host, type } = target.name;
    const alike = live.filter(({ name }) => name.host === host && name.type === type);
    if (alike[0] === target) listen(target, alike, control.signal);
  }
}

/** By `fetch`, since `EventSource` cannot send a token. */
async function listen(first: Target, targets: Target[], signal: AbortSignal): Promise<void> {
  const { host, type } = first.name;
  // Other spellings only ever lose reactions, so they are the first to be left out.
  const ids = [
    ...targets.flatMap((it) => it.tallies.slice(0, 1)),
    ...targets.flatMap((it) => it.tallies.slice(1)),
  ]
    .map((it) => it.id)
    .slice(0, MAX_IDS);
  while (!fitsOneRequest(ids)) ids.pop();
  for (let attempt = 0; ids[0] && !signal.aborted; await backOff(attempt++)) {
    try {
      const path = `live/${encodeURIComponent(type)}?${queryOf(ids)}`;
      const { body } = await send(host, path, await [...first.views][0]?.token(first), { signal });
      const reader = (body as ReadableStream).pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = ""; ; attempt = 0) {
        const { value } = await reader.read();
        if (!value) break;
        const lines = (rest + value).split("\n");
        rest = lines.pop() as string;
        for (const line of lines) {
          if (line.startsWith("data:"))
            for (const it of targets) it.hear(JSON.parse(line.slice(5)));
        }
      }
    } catch {
      // The buttons work without a stream.
    }
  }
}
