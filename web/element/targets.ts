/** The page's targets, and what keeps them up to date as the reader comes and goes. */

import type { Name } from "./feeds";
import { merge } from "./guest";
import { beginRound } from "./host";
import { GATHER_MS } from "./limits";
import { follow } from "./live";
import { PREFIX } from "./storage";
import { Target, type View } from "./target";

const targets = new Map<string, Target>();

function keyOf({ host, type, id }: Name, user = ""): string {
  return JSON.stringify([host, type, id, user]);
}

/** If only the user has changed since `last`, its buttons stay while the host is asked. */
export function join(name: Name, user: string, view: View, last: Target | undefined): Target {
  const onRead = async (token: string): Promise<void> => {
    updateStreams();
    if (token && (await merge(name.host, token))) reload();
  };
  const key = keyOf(name, user);
  const target = targets.get(key) ?? new Target(name, user, onRead);
  targets.set(key, target);
  const isNew = !target.outline || (target !== last && !target.views.size);
  if (!target.outline && last && keyOf(last.name) === keyOf(name)) {
    target.outline = last.outline;
    target.tallies = last.tallies.map((it) => ({ ...it, mine: [] }));
  }
  const isRespelled = name.ids.some((id) => !target.name.ids.includes(id));
  if (isRespelled) target.name.ids.push(...name.ids);
  if (!target.views.has(view)) leave(last, view);
  target.views.add(view);
  if (isNew || isRespelled) target.load();
  return target;
}

export function leave(target: Target | undefined, view: View): void {
  target?.views.delete(view);
  updateStreams();
}

export function watchPage(): void {
  // This also comes when the reader leaves the page, and when Back restores it.
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) {
      beginRound();
      for (const target of targets.values()) target.flush();
      follow(targets);
    }
    reload();
  });
  addEventListener("storage", ({ key }) => key?.startsWith(PREFIX) && reload());
}

function reload(): void {
  if (!document.hidden) for (const target of targets.values()) target.load();
}

let streamTimer = 0;

/** Also forgets unused targets. It waits, so that an element that a framework moves finds its state again. */
export function updateStreams(): void {
  clearTimeout(streamTimer);
  streamTimer = setTimeout(() => {
    for (const [key, it] of targets) if (!it.views.size && !it.isSending) targets.delete(key);
    follow(targets);
  }, GATHER_MS);
}
