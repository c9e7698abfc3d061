/** The frame around the pages: which is in view, who is signed in, and the polling. */

import { BucketsPage } from "./buckets/page";
import { Api, KeyRefused, messageOf } from "./host/api";
import { keyIn, rememberedKey, rememberKey, takeKeyFromLink } from "./host/credentials";
import type { Session } from "./host/page";
import { Poller } from "./host/poller";
import type { Setup } from "./host/types";
import { LabPage } from "./lab/page";
import { OverviewPage } from "./overview/page";
import { ProxyPage } from "./proxy/page";
import { ReactionsPage } from "./reactions/page";
import { ConnectionView } from "./ui/connection";
import { byId } from "./ui/dom";
import { forgetPlace, restorePlace, restoreScroll, savePlace } from "./ui/place";
import { watchTheme } from "./ui/theme";
import { toast } from "./ui/toast";
import { WatchPage } from "./watch/page";

const TITLES = { overview: "Overview", reactions: "Reactions", buckets: "Buckets", lab: "Lab" };
type PageName = keyof typeof TITLES;
const TOOLS = ["watch", "proxy"] as const;
type Tool = (typeof TOOLS)[number];

let api: Api | undefined;
/** Set if the server is one of these, whose one page stands in for all but the lab. */
let tool: Tool | undefined;
/** When each page last drew the host's data. */
const drawnMs = new Map<PageName, number>();

const poller = new Poller<() => void>();
const session: Session = {
  api() {
    if (!api) throw new KeyRefused("You are signed out.");
    return api;
  },
  refresh: () => poller.refresh(),
};
const connection = new ConnectionView({
  signIn: (text) => signIn(keyIn(text)),
  signOut() {
    signOut();
    showPage();
  },
  retry: session.refresh,
});
const buckets = new BucketsPage(session);
const overview = new OverviewPage(session, (key) => {
  buckets.lookUp(key);
  location.hash = "buckets";
});
const pages = { overview, reactions: new ReactionsPage(session), buckets };
const lab = new LabPage();
const tools = { watch: new WatchPage(), proxy: new ProxyPage() };

function signIn(apiKey: string): void {
  if (api) signOut();
  rememberKey(apiKey);
  api = new Api(apiKey);
  showPage();
}

/** Nothing that the key revealed stays in the page. */
function signOut(): void {
  api = undefined;
  rememberKey(null);
  forgetPlace();
  poller.stop();
  drawnMs.clear();
  toast("");
  for (const field of document.querySelectorAll<HTMLInputElement>("[type=search]"))
    field.value = "";
  for (const page of Object.values({ ...pages, ...tools })) page.clear();
}

function showPage(): void {
  const names = Object.keys(TITLES) as PageName[];
  const name = names.find((name) => location.hash === `#${name}`) ?? "overview";
  document.title = `${TITLES[name]} · ThumbUp`;
  for (const each of names) {
    byId(`${each}-page`).hidden = each !== name || (tool !== undefined && each !== "lab");
    byId(`${each}-link`).ariaCurrent = each === name ? "page" : null;
  }
  for (const each of TOOLS) byId(`${each}-page`).hidden = each !== tool || name === "lab";
  for (const each of ["reactions", "buckets"]) byId(`${each}-link`).hidden = tool !== undefined;
  poller.stop();
  if (name === "lab") {
    connection.show({ state: "local" });
    lab.open();
  } else if (api) poll(api, name);
  else connection.show({ state: "signed-out", refused: false });
}

function poll(host: Api, name: keyof typeof pages): void {
  // After a failure it is read again: the host may have come back differently.
  let setup: Setup | Tool | undefined;
  connection.show({ state: "loading" });
  poller.start({
    async request() {
      if (!setup) {
        const reply = await host.json<Setup>("dashboard/setup");
        setup = TOOLS.find((each) => each in reply) ?? reply;
        if (setup === reply) connection.showSetup(reply);
      }
      const found = typeof setup === "string" ? setup : undefined;
      if (found !== tool) {
        tool = found;
        return showPage;
      }
      if (typeof setup === "string") return tools[setup].read(host);
      return pages[name].read(host, setup);
    },
    onResult(draw) {
      if (tool === "proxy" && tools.proxy.isRedisDown) connection.show({ state: "down" });
      else connection.show({ state: name === "overview" && overview.isPaused ? "paused" : "live" });
      draw();
      if (draw !== showPage) restoreScroll();
      drawnMs.set(name, Date.now());
    },
    onFailure(error) {
      setup = undefined;
      const [cause, sinceMs] = [messageOf(error), drawnMs.get(name)];
      if (error instanceof KeyRefused) {
        signOut();
        connection.show({ state: "signed-out", refused: true });
      } else if (sinceMs === undefined) connection.show({ state: "error", cause });
      else connection.show({ state: "old", cause, sinceMs });
    },
    restMs: () => host.debtMs,
  });
}

function follow(apiKey: string | null): void {
  if (apiKey) signIn(apiKey);
  else showPage();
}

watchTheme(() => {
  overview.repaint();
  buckets.repaint();
});
// Opening a link in a tab that already shows the page does not reload it.
addEventListener("hashchange", () => follow(takeKeyFromLink()));
// A phone may discard a hidden tab without another word, and reload it later.
document.addEventListener("visibilitychange", () => api && savePlace());
addEventListener("pagehide", () => api && savePlace());
const firstKey = takeKeyFromLink() ?? rememberedKey();
// What was chosen with one key is not for another to see.
if (firstKey && firstKey === rememberedKey()) restorePlace();
follow(firstKey);
