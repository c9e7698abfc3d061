/** What the isolates of one data centre share. It is only a cache: a failure counts as a miss. */

const NAME = "thumbup";

export async function recall<T>(url: string): Promise<T | undefined> {
  try {
    return await (await (await caches.open(NAME)).match(url))?.json<T>();
  } catch {
    return undefined;
  }
}

export async function share(url: string, value: unknown, seconds: number): Promise<void> {
  const reply = Response.json(value, { headers: { "Cache-Control": `max-age=${seconds}` } });
  await (await caches.open(NAME)).put(url, reply).catch(() => {});
}

export async function forget(url: string): Promise<void> {
  await (await caches.open(NAME)).delete(url).catch(() => {});
}
