// The market's pages, on the demo's sample trades.

import { expect, type Page } from "@playwright/test";
import { audit, auditAround, SCREENS } from "../support/audit.ts";
import { type Chain, devnetKey } from "../support/chain.ts";
import { test } from "../support/fixtures.ts";

const offers = (page: Page) => page.getByRole("heading", { level: 3 });

async function openBook(page: Page): Promise<void> {
  await page.goto("/market");
  await expect(offers(page)).toHaveCount(8);
  await expect(page.getByRole("status")).toHaveText("Live");
}

function op(id: string, payload: object, authority: "active" | "posting") {
  return {
    id: `morphit_${id}_v1`,
    json: JSON.stringify(payload),
    required_auths: authority === "active" ? ["bob"] : [],
    required_posting_auths: authority === "posting" ? ["bob"] : [],
  };
}

function post(chain: Chain, id: string, payload: object) {
  return chain.client.broadcast.customJson(op(id, payload, "posting"), devnetKey("bob", "posting"));
}

function list(chain: Chain, fields: object) {
  const order = { permlink: "new", side: "sell", asset: "ZEC", fiat_currency: "CHF", ...fields };
  const fee = { from: "bob", to: "morphit-fees", amount: "125.000 BLURT", memo: "morphit-fee:new" };
  return chain.client.broadcast.sendOperations(
    [
      ["custom_json", op("order", { price_model: {}, payment_methods: ["x"], ...order }, "active")],
      ["transfer", fee],
    ],
    devnetKey("bob", "active"),
  );
}

for (const [colorScheme, width] of SCREENS) {
  test.describe(`${colorScheme} at ${width} px`, () => {
    test.use({ colorScheme, viewport: { width, height: 740 } });

    test("a visitor filters the book and looks a trader up", async ({ newcomer: { page } }) => {
      await openBook(page);
      await audit(page, "book");

      await page.getByLabel("Side").selectOption("Sellers");
      await page.getByLabel("Currency").fill(" ngn eur");
      await page.getByLabel("Sort by").selectOption("Best rated");
      await page.getByRole("button", { name: "Show orders" }).click();
      await expect(offers(page)).toHaveText(["Selling BLURT for NGN", "Selling BTC for EUR"]);
      await expect(page.getByLabel("Sort by")).toHaveValue("rating");

      await page.getByRole("link", { name: "Amara" }).click();
      await expect(page.getByRole("img", { name: /of 5 stars/ })).toHaveCount(4);
      await expect(page.getByText("Sorry for the wait")).toBeVisible();
      await audit(page, "trader");
      await page.getByRole("link", { name: "Order book" }).click();
      await expect(offers(page)).toHaveCount(2);

      for (const [name, path] of Object.entries({
        nothing: "/market?location_region=Atlantis",
        refused: "/market?fiat_currency=1",
      })) {
        await page.goto(path);
        await audit(page, name);
      }
    });
  });
}

test("orders come and go with no reload, also after a restart, and focus stays", async ({
  newcomer: { page },
  chain,
  demo,
}) => {
  await openBook(page);
  await page.getByLabel("Region").fill("half typed");
  await page.getByRole("link", { name: "Lucía" }).focus();
  await list(chain, {});
  await expect(offers(page).first()).toHaveText("Selling ZEC for CHF");
  await expect(page.getByRole("link", { name: "Lucía" })).toBeFocused();

  await demo.kill();
  await expect(page.getByRole("status")).toHaveText("Reconnecting…");
  await demo.start();
  await post(chain, "order_cancel", { permlink: "new" });
  await expect(offers(page)).toHaveCount(8);
  await expect(page.getByRole("status")).toHaveText("Live");
  await expect(page.getByLabel("Region")).toHaveValue("half typed");
});

test("an operator blocks a trader, and an open page drops their orders", async ({
  newcomer: { page },
  elsewhere: operator,
  demo,
}) => {
  await openBook(page);
  const trader = page.getByRole("link", { name: "Amara" });
  const account = (await trader.first().getAttribute("href"))?.split("/").pop() ?? "";

  await operator.enter(demo.consoleLink);
  await operator.page.goto("/admin/market/flags");
  await auditAround(operator.page, "flags");
  await operator.page.getByRole("link", { name: "Blocked traders" }).click();
  await operator.page.getByLabel("Account", { exact: true }).fill(`@${account}`);
  await operator.page.getByLabel("Reason").fill("Did not pay");
  await operator.press("Block");
  await operator.sees(`@${account} is blocked.`);
  await auditAround(operator.page, "blocks");
  await expect(trader).toHaveCount(0);
});

test.describe("with no security policy to fall back on", () => {
  test.use({ bypassCSP: true, viewport: { width: 360, height: 740 } });

  test("a trader's markup stays text, and an avatar only a picture", async ({
    newcomer: { page },
    chain,
  }) => {
    const markup = `<img src=/trap onerror="document.title='ran'">`;
    const avatar_svg = `<svg xmlns="http://www.w3.org/2000/svg" onload="fetch('/trap')">
      <script>fetch('/trap')</script><image href="/trap"/><circle r="99"/></svg>`;
    const requests: string[] = [];
    page.on("request", (request) => requests.push(request.url()));
    await openBook(page);

    const json_metadata = { avatar_svg, short_bio: markup };
    await post(chain, "profile", { display_name: "W".repeat(64), json_metadata });
    await list(chain, { terms: markup + "W".repeat(1900), location_region: markup });
    await expect(offers(page)).toHaveCount(9);
    await audit(page, "book");
    await page.getByRole("link", { name: "WWW" }).click();
    await expect(page.getByText(markup)).toHaveCount(3);
    await expect(page.locator(".avatar img")).toHaveJSProperty("complete", true);
    await audit(page, "trader");
    expect(requests.filter((url) => url.endsWith("/trap"))).toEqual([]);
    await expect(page).toHaveTitle("@bob · Market");
  });
});
