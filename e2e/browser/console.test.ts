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

test("an operator finds a mistyped payment among dust, books a move, and pauses", async ({
  newcomer: operator,
  elsewhere: nadia,
  chain,
  demo,
}) => {
  await nadia.order("nadia");
  const due = await nadia.instructions();
  await chain.pay("alice", { ...due, memo: "for Nadia" });
  for (const memo of ["Buy now", "Buy today"]) {
    await chain.pay("bob", { to: due.to, amount: "0.001 BLURT", memo });
  }
  await chain.save("bob", { ...due, amount: "44.000 BLURT" });
  await chain.save(due.to, { to: due.to, amount: "10.000 BLURT", memo: "" });

  const { page } = operator;
  const untilShown = (path: string, text: string) =>
    expect(async () => {
      await page.goto(path);
      await expect(page.getByRole("main")).toContainText(text, { timeout: 1000 });
    }).toPass({ timeout: 60_000 });
  await operator.enter(demo.consoleLink);
  await untilShown("/admin/join/held", "Money that cannot pay");
  await auditAround(page, "held");
  await operator.press("Dismiss all dust");
  await page.goto("/admin/join/orders?q=nadia");
  await auditAround(page, "search");
  await operator.follow(due.amount);
  await operator.follow("Resolve");
  await page.getByLabel("reference").fill(due.memo);
  await operator.press("Find the order");
  await auditAround(page, "attach");
  await operator.press("Attach to @nadia");
  await nadia.isWelcomed("nadia");
  await operator.follow("@nadia");
  await expect(page.locator(".timeline")).toContainText(/By \S+@\S+/);
  await auditAround(page, "order");

  await untilShown("/admin/join/books", "differs from the books by -10.000 BLURT");
  await operator.follow("Book a move");
  await auditAround(page, "book");
  await page.getByLabel("Reason").fill("Moved to savings");
  await operator.press("Book it");
  await operator.sees("balanced through block");
  await auditAround(page, "books");
  const download = page.waitForEvent("download");
  await operator.press("Export the payments");
  expect((await download).suggestedFilename()).toMatch(/^payments-.*\.csv$/);
  expect(await demo.run("orders", "reconcile")).toContain("Booked: Moved to savings");
  expect(await demo.run("orders", "export")).toContain(`${due.memo},"nadia",consumed`);
  expect(await demo.run("orders", "list")).toMatch(/@nadia +Complete/);
  expect(await demo.run("orders", "show", "@Nadia")).toContain("Payment attached");

  await page.goto("/admin");
  await operator.follow("Pause the sales");
  await auditAround(page, "pause");
  await operator.press("Pause the sales");
  await auditAround(page, "overview");
  expect(await demo.run("orders", "resume")).toContain("have resumed");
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
