// The six ways to pay, against the demo's devnets and stand-ins.

import { expect } from "@playwright/test";
import { isChain } from "../../browser/src/order/rails.ts";
import { auditAround } from "../support/audit.ts";
import { balancedBooks } from "../support/books.ts";
import { units } from "../support/chain.ts";
import { test } from "../support/fixtures.ts";

/** At the demo's prices, with the providers' list fees. A card is charged at least 1.00 USD. */
const OFFERS = [
  ["BLURT", "300.000 BLURT", "200.000 BLURT"],
  ["HIVE", "3.000 HIVE", "200.000 BLURT"],
  ["STEEM", "5.000 STEEM", "200.000 BLURT"],
  ["CARD", "1.00 USD", "346.666 BLURT"],
  ["PAYPAL", "0.98 USD", "200.000 BLURT"],
  ["LIGHTNING", "0.45 USD", "200.000 BLURT"],
] as const;

test("each rail gives an account, at the price and with the balance shown", async ({
  arrive,
  chain,
  demo,
}) => {
  const payers = [];
  for (const [rail, price, balance] of OFFERS) {
    const [payer, name] = [await arrive(), `by-${rail.toLowerCase()}`];
    await test.step(`pay by ${rail}`, async () => {
      await payer.reserve(name);
      await payer.sees("Stripe, PayPal and BTCPay are stand-ins");
      await expect(payer.offer(rail)).toContainText(price);
      await expect(payer.offer(rail)).toContainText(balance);
      await payer.choose(rail);
      await expect(payer.heading).toContainText(price);
      await expect(payer.page.locator("#summary-balance")).toHaveText(balance);
      await (isChain(rail) ? payer.press("Pay from alice") : payer.checkOut("Pay"));
    });
    payers.push({ payer, name, balance });
  }

  for (const { payer, name, balance } of payers) {
    await payer.isWelcomed(name);
    const referral = await chain.finalTransaction(({ operations }) =>
      operations.some(({ 1: body }) => body.required_posting_auths?.[0] === name),
    );
    expect(await chain.balance(name)).toBe(units(balance) - (await chain.feeOf(referral)));
  }
  const spent = OFFERS.map(([rail, price]) => `${rail}: ${price} = ${parseFloat(price)} + 0 + 0`);
  expect(await balancedBooks(demo, chain)).toEqual(spent.sort());
});

test("a margin and a surcharge are shown at each step, and buy no BLURT", async ({
  newcomer,
  elsewhere: operator,
  chain,
  demo,
}) => {
  const { page } = newcomer;
  const fees = { MARGIN_BLURT: "10%", SURCHARGE_BLURT: "1.5 BLURT", SURCHARGE_CARD: "0" };
  await demo.serveRails("BLURT,CARD,PAYPAL", fees);
  const lines = /Service fee\s+30.000 BLURT\s+Payment fee\s+1.500 BLURT\s+Price\s+331.500 BLURT/;
  await page.goto("/");
  await expect(page.locator(".price")).toContainText(lines, { useInnerText: true });

  await newcomer.reserve("nadia");
  await expect(newcomer.offer("BLURT")).toContainText(
    "Includes a service fee of 30.000 BLURT and a payment fee of 1.500 BLURT",
  );
  await expect(newcomer.offer("CARD")).toContainText("the provider’s smallest payment");
  await expect(newcomer.offer("CARD")).not.toContainText("Includes");
  await auditAround(page, "fees-offered");
  await newcomer.choose("BLURT");
  await expect(page.locator("#summary-price")).toContainText(lines, { useInnerText: true });
  await auditAround(page, "fees-billed");

  const due = await newcomer.instructions();
  await chain.pay("bob", due);
  await newcomer.isWelcomed("nadia");
  await newcomer.sees("200.000 BLURT");
  await balancedBooks(demo, chain);
  expect(await demo.run("orders", "reconcile")).toMatch(
    /Surcharges +Margins +Refund fees\nBLURT +331.500 BLURT +1.500 BLURT +30.000 BLURT/,
  );

  await operator.enter(demo.consoleLink);
  await operator.page.goto(`/admin/join/orders/${due.memo}`);
  await operator.sees("Including a surcharge of 1.500 BLURT and a margin of 30.000 BLURT");
  await auditAround(operator.page, "fees-order");
  await operator.page.goto("/admin/join/books");
  await operator.sees("Surcharges and margins");
  await auditAround(operator.page, "fees-books");
});

test("Hive and Steem wallets get the transfer by link, QR code and extension", async ({
  newcomer,
  demo,
}) => {
  const { page } = newcomer;
  await newcomer.reserve("nadia");
  const requests: unknown[][] = [];
  await page.exposeFunction("noteRequest", (...request: unknown[]) => requests.push(request));

  for (const rail of ["HIVE", "STEEM"] as const) {
    const network = rail.toLowerCase();
    await newcomer.choose(rail);
    const due = await newcomer.instructions();
    const link = await page.getByRole("link", { name: "wallet app" }).getAttribute("href");
    const [scheme, payload = ""] = link?.split("://sign/op/") ?? [];
    const operation = JSON.parse(Buffer.from(payload.replaceAll(".", ""), "base64url").toString());
    expect([scheme, operation]).toEqual([network, ["transfer", due]]);
    expect(await newcomer.scan()).toBe(link);
    await expect(page.getByText("Hivesigner")).toBeVisible({ visible: rail === "HIVE" });

    await page.evaluate(`window.${network}_keychain = {
      requestTransfer: (...request) => noteRequest("${network}", ...request.slice(0, 5), request[7]),
    }`);
    if (rail === "HIVE") await page.getByText("Pay with a wallet extension").click();
    await page.getByLabel("Account that pays").fill("bob");
    await newcomer.press("Open my wallet");
    const figure = due.amount.split(" ")[0];
    await expect
      .poll(() => requests.at(-1))
      .toEqual([network, "bob", due.to, figure, due.memo, rail, demo.nodeOf(rail)]);
    await newcomer.press("Pay another way");
  }
});

test("a person changes rail, and a payment on the earlier one still counts", async ({
  newcomer,
  chain,
  demo,
}) => {
  const { page } = newcomer;
  await newcomer.order("nadia");
  const inBlurt = await newcomer.instructions();
  await newcomer.press("Pay another way");
  await newcomer.sees("Do not pay twice");
  await expect(newcomer.offer("CARD")).toContainText("Includes a payment fee of 0.33 USD");
  await auditAround(page, "change");
  await newcomer.press("Go back");
  expect(await newcomer.instructions()).toEqual(inBlurt);

  await newcomer.press("Pay another way");
  await newcomer.choose("CARD");
  await expect(page.locator("#instructions")).toBeHidden();
  const checkout = await page
    .getByRole("link", { name: "Continue to Stripe" })
    .getAttribute("href");
  await expect(page.locator("#summary-price")).toContainText(
    /Subtotal\s+0.67 USD\s+Payment fee\s+0.33 USD\s+Price\s+1.00 USD/,
    { useInnerText: true },
  );
  await newcomer.checkOut("Cancel");
  await expect(newcomer.heading).toHaveText("You left without paying");
  await auditAround(page, "cancelled");

  await chain.pay("bob", inBlurt);
  await newcomer.isWelcomed("nadia");
  expect(await balancedBooks(demo, chain)).toEqual(["BLURT: 300.000 BLURT = 300 + 0 + 0"]);
  await page.goto(checkout ?? "");
  await newcomer.findsCheckoutClosed();
});

test("a buyer whom PayPal declines is told, and pays on the second try", async ({ newcomer }) => {
  const { page } = newcomer;
  await newcomer.reserve("nadia");
  await newcomer.choose("PAYPAL");
  await newcomer.follow("Continue to PayPal");
  await newcomer.press("Use a card that is declined");
  await expect(newcomer.heading).toHaveText("PayPal declined your payment");
  await expect(page.getByText("do not pay again")).toBeHidden();
  await expect(page.getByRole("button", { name: "Pay another way" })).toBeVisible();
  await auditAround(page, "declined");

  await newcomer.follow("Try again at PayPal");
  await newcomer.press("Pay");
  await newcomer.isWelcomed("nadia");
});

test("a rail that is down is shown as down, and holds up no other", async ({
  newcomer,
  elsewhere,
  chain,
  demo,
}) => {
  await demo.serveRails("BLURT,HIVE,CARD");
  await newcomer.reserve("nadia");
  await expect(newcomer.offer("HIVE")).toContainText("Not available right now");
  await expect(newcomer.offer("HIVE")).toBeDisabled();
  await expect(newcomer.offer("STEEM")).toHaveCount(0);
  // A provider is known to be down only once it has been tried.
  await newcomer.offer("CARD").click();
  await newcomer.sees("Nothing has been charged; choose another");
  await auditAround(newcomer.page, "down");

  await newcomer.choose("BLURT");
  await chain.pay("bob", await newcomer.instructions());
  await newcomer.isWelcomed("nadia");

  await demo.resumeChain("Hive");
  expect(await balancedBooks(demo, chain)).toEqual(["BLURT: 300.000 BLURT = 300 + 0 + 0"]);
  await elsewhere.reserve("omar");
  await elsewhere.choose("HIVE");
  await expect(elsewhere.heading).toHaveText("Send 3.000 HIVE");
});
