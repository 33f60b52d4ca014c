// Every payment shows on its order's page, and no page asks for money that we hold, or for a name
// that is gone.

import { expect } from "@playwright/test";
import { audit, auditAround } from "../support/audit.ts";
import { units } from "../support/chain.ts";
import { test } from "../support/fixtures.ts";

test("a part, a second payment and dust all show, and the buyer takes back what is held", async ({
  newcomer,
  elsewhere,
}) => {
  const { page } = newcomer;
  await elsewhere.page.goto("/");
  await elsewhere.chooseName("nadia");
  const otherKeys = await elsewhere.downloadBackup();
  const backup = await newcomer.order("nadia");
  const due = await newcomer.instructions();
  await newcomer.press("Pay another way");
  await newcomer.choose("CARD");

  await newcomer.send({ ...due, amount: "120.000 BLURT" });
  await expect(newcomer.payment("120.000 BLURT from @alice")).toContainText("Pay the rest");
  await auditAround(page, "part");
  await newcomer.checkOut("Pay");
  await newcomer.isWelcomed("nadia");

  for (const amount of ["300.000 BLURT", "0.001 BLURT", "0.002 BLURT"]) {
    await newcomer.send({ ...due, amount, memo: `\u200e${due.memo}` });
  }
  await expect(newcomer.payment("1.00 USD by Card")).toContainText("pays for your account");
  await expect(newcomer.payment("120.000 BLURT")).toContainText("we are holding it");
  await expect(newcomer.payment("2 tiny transfers")).toContainText("0.003 BLURT in all");
  await auditAround(page, "held");

  await newcomer.payment("300.000 BLURT from @alice").getByText("Get a refund").click();
  const refund = page.getByRole("button", { name: /^Refund 299\.\d{3} BLURT$/ });
  await newcomer.chooseFile(otherKeys);
  await refund.click();
  await newcomer.sees("First confirm that the sender is not an exchange");
  await auditAround(page, "refund");
  await page.getByLabel("@alice is not an exchange").check();
  await refund.click();
  await newcomer.sees("That backup does not belong to this order");
  await newcomer.chooseFile(backup);
  await refund.click();
  await expect(newcomer.payment("300.000 BLURT")).toContainText("on its way back to you");
  await expect(page.getByText("Get a refund")).toHaveCount(1);
});

test("a late payment on a quiet site is found at the buyer's return, and buys the account", async ({
  newcomer,
  elsewhere,
  chain,
  demo,
}) => {
  await demo.serveRails("BLURT", { RPC_NODES_CHECK_INTERVAL_MS: "900000" });
  const backup = await newcomer.reserve("nadia");
  const due = await newcomer.instructions();
  await demo.endOrders();
  await expect(newcomer.heading).toHaveText("This order has expired");
  await auditAround(newcomer.page, "expired");
  await newcomer.page.close();

  const isIdle = () => demo.sql("SELECT is_requested = 0 FROM join_rests WHERE rail = 'BLURT'");
  await expect.poll(isIdle).toBe("1");
  const { id } = await chain.pay("bob", due);
  await chain.finalTransaction((_, candidate) => candidate === id);
  await elsewhere.resumeWith(backup);
  await expect(elsewhere.payment("300.000 BLURT from @bob")).toContainText("after the order");
  await expect(elsewhere.page.locator("#reference")).toHaveText(due.memo);
  await auditAround(elsewhere.page, "late");

  await expect(elsewhere.page.locator("#renew")).toBeHidden();

  // This is the order of a buyer who had ordered again before the payment was found.
  const headers = { origin: demo.siteUrl };
  await expect(
    await elsewhere.page.request.post("/api/orders/current/renew", { headers }),
  ).toBeOK();
  await elsewhere.page.goto("/payment");
  await expect(elsewhere.heading).toHaveText("You may have paid already");
  await expect(elsewhere.page.locator("#instructions")).toBeHidden();
  await auditAround(elsewhere.page, "earlier");
  await elsewhere.follow("Open that order");
  await elsewhere.press("Use it for my account");
  await elsewhere.isWelcomed("nadia");
});

test("a name that a stranger takes is no longer asked for, on any rail or on none", async ({
  newcomer: nadia,
  elsewhere: omar,
  arrive,
  chain,
}) => {
  const pia = await arrive();
  await nadia.order("nadia");
  await omar.reserve("omar");
  await omar.choose("CARD");
  const checkout = await omar.openCheckout();
  await pia.reserve("pia");

  for (const [name, buyer] of Object.entries({ nadia, omar, pia })) {
    await chain.takeName(name);
    await expect(buyer.heading).toHaveText(`Someone else has registered @${name}`);
    await expect(buyer.page.locator("#instructions:visible, #checkout:visible")).toHaveCount(0);
  }
  await auditAround(nadia.page, "name-taken");
  await checkout.findsCheckoutClosed();

  await pia.follow("Choose another name");
  await expect(pia.page.getByText("free again")).toBeHidden();
  await auditAround(pia.page, "another-name");
  await pia.chooseName("pia-two");
});

test("far too much is named, support is asked, and the refunded backup orders again", async ({
  newcomer,
  elsewhere,
  chain,
  demo,
}) => {
  const { page } = newcomer;
  const backup = await newcomer.order("nadia");
  const due = await newcomer.instructions();
  await page.getByText("I have paid, and nothing shows").click();
  await page.getByLabel("Your message").fill(backup.slice(0, 1000));
  await newcomer.press("Send to support");
  await newcomer.sees("That holds a private key or a password, so it was not sent");
  await page.getByLabel("Your message").fill("I typed <b>one</b> zero too many");
  await newcomer.press("Send to support");
  await newcomer.sees("Support has your message: “I typed <b>one</b> zero too many”");
  expect(await demo.sql("SELECT message FROM join_requests")).toContain("zero too many");
  await auditAround(page, "help");

  await chain.pay("bob", { ...due, amount: "3000.000 BLURT" });
  await newcomer.sees("3,000.000 BLURT, which is 2,700.000 BLURT more than the price");
  await expect(page.locator("#instructions")).toBeHidden();
  await newcomer.takeRefund(backup, "bob");
  await expect(newcomer.heading).toHaveText("Your payment is refunded");

  await elsewhere.resumeWith(backup);
  await elsewhere.press("Order again");
  await elsewhere.choose("BLURT");
  expect((await elsewhere.instructions()).memo).not.toBe(due.memo);
  await elsewhere.press("Pay from alice");
  await elsewhere.isWelcomed("nadia");
});

test("a savings transfer shows in place of the bill, and a refund shows until it is sent", async ({
  newcomer,
  chain,
}) => {
  const { page } = newcomer;
  const backup = await newcomer.order("nadia");
  const due = await newcomer.instructions();
  await chain.save("bob", due);
  await expect(newcomer.heading).toHaveText("Your transfer cannot pay for this order");
  await expect(newcomer.payment("300.000 BLURT from @bob")).toContainText("into savings");
  await expect(page.locator("#instructions")).toBeHidden();
  await auditAround(page, "savings");
  await newcomer.press("Pay for this order anyway");
  await newcomer.instructions();

  await chain.pay("alice", { ...due, amount: "900.000 BLURT" });
  const before = await chain.balance("alice");
  await newcomer.takeRefund(backup, "alice");
  const sent = /(899\.\d{3} BLURT) has been sent to @alice/;
  // No refund is signed in the first 90 s.
  await expect(newcomer.payment("900.000 BLURT")).toContainText(sent, { timeout: 180_000 });
  const [, amount] = (await newcomer.payment("900.000 BLURT").innerText()).match(sent) ?? [];
  expect(await chain.balance("alice")).toBe(before + units(amount));
  await auditAround(page, "refunded");
});

test("an order that is displaced or replaced asks for nothing, and still takes its payment", async ({
  newcomer: nadia,
  elsewhere: omar,
  chain,
  demo,
}) => {
  await demo.serveRails("BLURT", { MAX_OPEN_ORDERS: "1" });
  await nadia.reserve("nadia");
  const due = await nadia.instructions();
  await demo.sql("UPDATE join_obligations SET issued_at = issued_at - 600000");
  await omar.reserve("omar");
  await expect(nadia.heading).toHaveText("This order has lost its place");
  await expect(nadia.page.locator("#instructions")).toBeHidden();
  await auditAround(nadia.page, "displaced");

  await omar.instructions();
  await demo.sql("UPDATE join_obligations SET issued_at = issued_at - 600000");
  const again = await nadia.newTab();
  await again.page.goto("/payment");
  await again.press("Order again");
  expect((await again.instructions()).memo).not.toBe(due.memo);
  await chain.pay("bob", due);
  await expect(again.heading).toHaveText("You may have paid already");
  await nadia.page.reload();
  await nadia.isWelcomed("nadia");
  await expect(again.page.locator("#instructions:visible, #renew:visible")).toHaveCount(0);
  await auditAround(again.page, "replaced");
});

test("a buyer takes a provider's payment back through that provider", async ({ newcomer }) => {
  const backup = await newcomer.reserve("nadia");
  await newcomer.choose("LIGHTNING");
  const invoice = await newcomer.openCheckout();
  await newcomer.press("Pay another way");
  await newcomer.choose("CARD");
  await newcomer.checkOut("Pay");
  await newcomer.isWelcomed("nadia");

  await invoice.press("Pay");
  await invoice.takeRefund(backup);
  await invoice.follow("Claim my refund");
  await expect(invoice.page.getByText("Demo stand-in")).toBeVisible();
});

test("a card can be chosen again after starting over, and each tab keeps its own order", async ({
  newcomer: first,
}) => {
  const second = await first.newTab();
  await second.page.goto("/");
  await second.chooseName("omar");
  const secondBackup = await second.downloadBackup();

  const backup = await first.reserve("nadia");
  await first.choose("CARD");
  await first.startOver();
  await first.resumeWith(backup);
  await expect(first.heading).toHaveText("Choose how to pay");

  await second.proveBackup(secondBackup);
  await second.choose("BLURT");
  await first.page.reload();
  await first.choose("CARD");
  await first.checkOut("Pay");
  await first.isWelcomed("nadia");
  await second.page.reload();
  await expect(second.page.locator("#summary-name")).toHaveText("@omar");
  await second.page.setViewportSize({ width: 320, height: 640 });
  await second.instructions();
  const lines = await second.page.locator("#pay-memo").evaluate((memo) => {
    const range = document.createRange();
    range.selectNodeContents(memo);
    return range.getClientRects().length;
  });
  expect(lines).toBe(1);
  await audit(second.page, "narrow");
});
