// The operator's console, from the link that the demo prints.

import { expect } from "@playwright/test";
import { plugInAuthenticator } from "../support/accounts.ts";
import { auditAround } from "../support/audit.ts";
import { test } from "../support/fixtures.ts";

test("an operator adds a passkey, signs in with it, and opens an order's timeline", async ({
  newcomer: operator,
  elsewhere: nadia,
  chain,
  demo,
}) => {
  await nadia.order("nadia");
  await chain.pay("alice", await nadia.instructions());

  const { page } = operator;
  await plugInAuthenticator(operator);
  await operator.enter(demo.consoleLink);
  await page.getByRole("link", { name: "Super admin" }).click();
  await operator.press("Add a passkey");
  await operator.sees("Your passkey is ready to use.");
  await auditAround(page, "account");
  await operator.press("Sign out");
  await expect(operator.heading).toHaveText("Sign in");

  await page.goto("/admin/join/orders");
  await operator.press("Sign in with a passkey");
  await expect(operator.heading).toHaveText("Orders");
  await nadia.isWelcomed("nadia");
  await page.getByRole("searchbox").fill("nad");
  await operator.press("Find an order");
  await operator.follow("@nadia");
  await expect(operator.heading).toHaveText("@nadia");
  await expect(page.locator(".timeline strong")).toContainText([/opened/i, /payment/i, /account/i]);
  await auditAround(page, "order");
});

test("every page in the menu is sound on a desktop and on a phone", async ({
  newcomer: operator,
  elsewhere: nadia,
  chain,
  demo,
}) => {
  await nadia.order("nadia");
  const due = await nadia.instructions();
  await chain.pay("bob", { ...due, memo: "no such order" });
  await chain.pay("alice", due);
  await nadia.isWelcomed("nadia");

  const { page } = operator;
  await operator.enter(demo.consoleLink);
  const menu = page.getByRole("navigation", { name: "Console" }).getByRole("link");
  const names = await menu.allInnerTexts();
  expect(names).toEqual(expect.arrayContaining(["Orders", "Sync", "Users", "Ledger"]));
  for (const [index, name] of names.entries()) {
    await menu.nth(index).click();
    await expect(menu.nth(index)).toHaveAttribute("aria-current", "page");
    await auditAround(page, name.toLowerCase().replace(" ", "-"));
  }
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 360, height: 740 } });

  test("a block shuts a colleague out at once", async ({ newcomer: operator, elsewhere, demo }) => {
    await elsewhere.enter(await demo.run("user", "create", "bo@example.org", "--role", "staff"));

    const { page } = operator;
    await operator.enter(demo.consoleLink);
    await operator.press("Menu");
    await page.screenshot({ path: test.info().outputPath("menu.png") });
    await page.getByRole("navigation").getByRole("link", { name: "Users" }).click();
    await operator.follow("bo@example.org");
    await page.getByLabel("Reason for a block").fill("Lost a laptop");
    await operator.press("Block");
    await operator.sees("Lost a laptop");
    await auditAround(page, "user");
    await elsewhere.page.reload();
    await expect(elsewhere.heading).toHaveText("Sign in");

    await operator.follow("Erase this user");
    await auditAround(page, "erase");
  });
});
