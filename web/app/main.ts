/** Wires the host's data to the views. */

import { KeyRefused, type Reading, read } from "./host/api";
import { rememberedKey, rememberKey, takeKeyFromLink } from "./host/credentials";
import { Poller } from "./host/poller";
import { decode, loadCore } from "./model/sketch";
import { Traffic } from "./model/traffic";
import { watchTheme } from "./ui/theme";
import { BucketsView } from "./views/buckets";
import { ConnectionView } from "./views/connection";
import { LeadersView } from "./views/leaders";
import { showSummary } from "./views/summary";
import { TiersView } from "./views/tiers";

/** Ranks shift between the snapshot and the list of titles, so the list is asked to run longer. */
const SPARE_KEYS = 25;

const poller = new Poller<Reading>();
const connection = new ConnectionView({
  signIn,
  signOut: () => signOut({ refused: false }),
  retry: () => poller.refresh(),
});
const tiers = new TiersView();
const buckets = new BucketsView();
const leaders = new LeadersView({
  limitChanged: () => poller.refresh(),
  pointAt: (bucket) => buckets.select(bucket),
});

function signIn(apiKey: string): void {
  const traffic = new Traffic();
  let shownMs: number | undefined;
  rememberKey(apiKey);
  connection.show({ state: "loading" });

  poller.start({
    async request() {
      await loadCore();
      return read(apiKey, leaders.limit + SPARE_KEYS);
    },
    onResult({ snapshot, hot, stats, atMs }) {
      const sketch = decode(snapshot, hot);
      traffic.add(stats, atMs);
      connection.show({ state: "live" });
      showSummary(stats, traffic.latest, sketch);
      leaders.show(sketch);
      tiers.show(traffic.points, stats.redis);
      buckets.show(sketch);
      shownMs = atMs;
    },
    onFailure(error) {
      const cause = error instanceof Error ? error.message : String(error);
      if (error instanceof KeyRefused) signOut({ refused: true });
      else if (shownMs === undefined) connection.show({ state: "error", cause });
      else connection.show({ state: "old", cause, sinceMs: shownMs });
    },
  });
}

function signOut({ refused }: { refused: boolean }): void {
  poller.stop();
  rememberKey(null);
  connection.show({ state: "signed-out", refused });
}

watchTheme(() => {
  tiers.repaint();
  buckets.repaint();
});

// Opening a link in a tab that already shows the page does not reload it.
addEventListener("hashchange", () => {
  const apiKey = takeKeyFromLink();
  if (apiKey) signIn(apiKey);
});

const apiKey = takeKeyFromLink() ?? rememberedKey();
if (apiKey) signIn(apiKey);
else signOut({ refused: false });
