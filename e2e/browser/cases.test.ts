// Payments that bought no account, and what becomes of them.

import { PrivateKey } from "@beblurt/dblurt";
import { expect } from "@playwright/test";
import { isChain, type Rail } from "../../browser/src/order/rails.ts";
import { auditAround } from "../support/audit.ts";
import { balancedBooks } from "../support/books.ts";
import type { Chain } from "../support/chain.ts";
import { test } from "../support/fixtures.ts";
import { type Newcomer, secretIn } from "../support/newcomer.ts";

/** Pays as instructed just after bob has taken the name, and returns the backup. */
async function payTooLate(payer: Newcomer, name: string, rail: Rail, chain: Chain) {
  const backup = await payer.reserve(name);
  await payer.choose(rail);
  // Of the providers, only BTCPay has a page that stays open once the instructions are withdrawn.
  const due = isChain(rail) ? await payer.instructions() : await payer.openCheckout();
  await chain.takeName(name);
  await ("memo" in due ? payer.send(due) : due.press("Pay"));
  if ("page" in due) {
    await expect(due.page).toHaveURL(/order=/);
    await due.page.close();
    await payer.page.reload();
  }
  return backup;
}

async function chooseAnotherName(payer: Newcomer, name: string): Promise<string> {
  await payer.follow("Choose another name");
  await payer.sees("there is nothing more to pay");
  await auditAround(payer.page, `rename-${name}`);
  await payer.chooseName(name);
  return payer.downloadBackup();
}

async function openCase(operator: Newcomer, amount: string): Promise<void> {
  await operator.page.goto("/admin/join/held");
  await operator.follow(amount);
  await operator.follow("Resolve");
}

// One test, since renames and BLURT refunds alike wait out the first 90 s after a start.
test("of three whose names were taken, two pick another and one is sent the BLURT back", async ({
  newcomer: nadia,
  elsewhere: omar,
  arrive,
  chain,
  demo,
}) => {
  const [pia, operator] = [await arrive(), await arrive()];
  const firstBackup = await payTooLate(nadia, "nadia", "LIGHTNING", chain);
  const lostBackup = await payTooLate(omar, "omar", "STEEM", chain);
  await payTooLate(pia, "pia", "BLURT", chain);

  const byCookie = await chooseAnotherName(nadia, "nadia-two");
  await nadia.proveBackup(byCookie, "Create my account");
  await expect(nadia.heading).toHaveText("Creating @nadia-two");
  await nadia.startOver();
  await nadia.resumeWith(firstBackup);
  await expect(nadia.heading).toContainText("@nadia-two");

  await omar.page.context().clearCookies();
  await omar.page.goto("/rename");
  await expect(omar.page).toHaveURL("/");
  await omar.resumeWith(lostBackup);
  const byBackup = await chooseAnotherName(omar, "omar-two");
  // He loses the browser with the new backup saved and not yet proved.
  await omar.page.context().clearCookies();
  await omar.resumeWith(byBackup);
  await omar.sees("The same payment can create @omar-two");
  await auditAround(omar.page, "resume-offer");
  await omar.press("Create my account");

  await pia.sees("good for another name");
  await operator.enter(demo.consoleLink);
  await openCase(operator, "300.000 BLURT");
  await auditAround(operator.page, "resolve");
  const before = await chain.balance("bob");
  await operator.page.getByLabel("Blurt account").fill("bob");
  await operator.press("Send 300.000 BLURT");
  await pia.sees("300.000 BLURT is on its way back to you");
  await pia.page.goto("/rename");
  await pia.isAt("/account-creation");

  await expect(pia.page.getByText("has been sent to @bob")).toBeVisible({ timeout: 150_000 });
  expect(await chain.balance("bob")).toBe(before + 300_000);
  for (const [payer, name, backup] of [
    [nadia, "nadia-two", byCookie],
    [omar, "omar-two", byBackup],
  ] as const) {
    await payer.isWelcomed(name);
    await payer.sees(`Only the backup that you saved for @${name} opens it`);
    const key = PrivateKey.fromString(secretIn(backup, "Owner key")).createPublic("BLT");
    expect((await chain.account(name))?.owner.key_auths).toEqual([[key.toString(), 1]]);
  }
  expect(await balancedBooks(demo, chain)).toEqual([
    "BLURT: 300.000 BLURT = 0 + 300 + 0",
    "LIGHTNING: 0.45 USD = 0.45 + 0 + 0",
    "STEEM: 5.000 STEEM = 5 + 0 + 0",
  ]);
});

test("an operator refunds in the console, the payers see it, and the books balance", async ({
  newcomer: operator,
  elsewhere: nadia,
  arrive,
  chain,
  demo,
}) => {
  const { page } = operator;
  const omar = await arrive();
  await payTooLate(nadia, "nadia", "LIGHTNING", chain);
  await omar.reserve("omar");
  await omar.choose("HIVE");
  const due = await omar.instructions();
  const overpayment = {
    data: { ...due, amount: "30.000 HIVE" },
    headers: { origin: demo.siteUrl },
  };
  await expect(await omar.page.request.post("/demo/pay", overpayment)).toBeOK();
  await expect(omar.heading).toHaveText("You sent more than the price");
  await omar.page.getByText("Write to support", { exact: true }).click();
  await omar.page.getByLabel("Your message").fill("Please send it to @bob.");
  await omar.press("Send to support");
  await omar.sees("Support has your message");

  await operator.enter(demo.consoleLink);
  await operator.sees("Stand-ins");
  await page.goto("/admin/join/requests");
  await operator.sees("Please send it to @bob.");
  await auditAround(page, "requests");
  await operator.press("Close the request");
  await page.goto("/admin");
  await openCase(operator, "30.000 HIVE");
  await page.getByLabel("transaction id").fill("5e".repeat(20));
  await operator.press("Record the refund");
  await operator.sees("do not know that transaction");
  await operator.press("Reserve it for a refund");
  const advice = await page.getByText("Join then finds the refund").innerText();
  await operator.sees("Not sent yet");
  // The demo's wallet stands in for the operator's own.
  const refund = { to: "bob", amount: "30.000 HIVE", memo: /“(.*)”/.exec(advice)?.[1] };
  const sent = await page.request.post("/demo/pay", { ...overpayment, data: refund });
  await operator.follow("Resolve");
  await page.getByLabel("transaction id").fill((await sent.json()).transactionId);
  await expect(async () => {
    await operator.press("Record the refund");
    await expect(page.getByText(/The refund is (recorded|on its way)/)).toBeVisible({
      timeout: 1000,
    });
  }).toPass();
  await auditAround(page, "payment");
  await omar.sees("30.000 HIVE has been sent to @bob");

  await nadia.sees("good for another name");
  await openCase(operator, "0.45 USD");
  await operator.press("Refund 0.45 USD");
  await expect(nadia.heading).toHaveText("Your payment is refunded");
  await nadia.follow("Claim my refund");
  await expect(nadia.page.getByText("Demo stand-in")).toBeVisible();
  await page.reload();
  await operator.sees("Not claimed yet");
  await nadia.page.getByRole("button", { name: "Claim the refund" }).click();
  await expect(async () => {
    await page.reload();
    await expect(page.getByText("Sent", { exact: true })).toBeVisible({ timeout: 1000 });
  }).toPass();

  expect(await balancedBooks(demo, chain)).toEqual([
    "HIVE: 30.000 HIVE = 0 + 30 + 0",
    "LIGHTNING: 0.45 USD = 0 + 0.45 + 0",
  ]);
  await page.goto("/admin/join/books");
  await expect(page.getByText("Balanced", { exact: true })).toBeVisible();
  await auditAround(page, "books");
  await operator.follow("Scan blocks");
  await auditAround(page, "scan");

  await page.goto(`/admin/join/orders/${due.memo}/retry`);
  await auditAround(page, "retry");
});
