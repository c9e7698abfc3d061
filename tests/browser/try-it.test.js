import { pageTest } from "./support/browser.js";
import { Host } from "./support/host.js";

pageTest("in the demo, one vote shows among thousands", {}, async (page, t) => {
  // The demo's own visitors would move the count too.
  await page.route("**/v1/reactions/comment/c1-1", async (route) => {
    const reply = await fetch(route.request().url(), { headers: route.request().headers() });
    const { mine, ...target } = await reply.json();
    const counts = { up: 12_345 + Number(mine.includes("up")), down: 0 };
    await route.fulfill({ json: { ...target, mine, counts } });
  });
  await page.goto((await Host.demo(t)).link);
  await page.getByRole("button", { name: "up 12,345", pressed: false }).click();
  await page.getByRole("button", { name: "up 12,346", pressed: true }).waitFor();
});
