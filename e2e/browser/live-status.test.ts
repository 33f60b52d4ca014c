import { expect } from "@playwright/test";
import { detection, unsettled } from "../../browser/tests/sample-orders.ts";
import { test } from "../support/fixtures.ts";
import { StagedOrder } from "../support/staged-order.ts";

test.beforeEach(async ({ newcomer }) => {
  await newcomer.order("nadia");
  // From here on the page's timers run only when a test says so. A clock cannot pause in the past.
  await newcomer.page.clock.pauseAt(Date.now() + 3600_000);
});

test("silence from the chain escalates a notice that only a new block clears", async ({
  newcomer: { page },
}) => {
  const notice = page.locator("#connection");
  const staged = await StagedOrder.open(page, unsettled.observed);
  await staged.connected();

  await page.clock.runFor(8_999);
  await expect(notice).toBeHidden();
  await page.clock.runFor(1);
  await expect(notice).toContainText("a little late");

  staged.push({ ...unsettled.observed, username: "same-block" });
  await expect(page.locator("#summary-name")).toHaveText("@same-block");
  await page.clock.runFor(9_000);
  await expect(notice).toContainText("slower than usual");
  await page.clock.runFor(12_000);
  await expect(notice).toContainText("Still no new block");

  staged.push({ ...unsettled.observed, detection: { ...detection, headBlock: 54_000_021 } });
  await expect(notice).toBeHidden();

  staged.push(unsettled.late);
  await expect(page.locator("#statement")).toBeVisible();
  await page.clock.runFor(60_000);
  await expect(notice).toBeHidden();

  staged.push(unsettled.open);
  await expect(page.locator("#instructions")).toBeVisible();
  await page.clock.runFor(18_000);
  await expect(notice).toHaveText(/We see no new blocks from Blurt.*do not send it twice/);
});

test("a broken connection is reported ahead of a slow chain, and retried", async ({
  newcomer: { page },
}) => {
  const notice = page.locator("#connection");
  const staged = await StagedOrder.open(page, unsettled.observed);
  await staged.connected();
  const eventually = (text: string) =>
    expect
      .poll(() => page.clock.runFor(15_000).then(() => notice.innerText()), { intervals: [50] })
      .toContain(text);

  staged.offline = true;
  await staged.close(1001);
  await expect(notice).toContainText("Reconnecting");
  await eventually("may be out of date");
  staged.offline = false;
  await eventually("Still no new block");
});

test("coming back from a wallet app catches up without waiting for a retry", async ({
  newcomer,
}) => {
  const staged = await StagedOrder.open(newcomer.page, unsettled.open);
  await staged.connected();
  await staged.close(1001);
  await newcomer.sees("Reconnecting");
  staged.order = unsettled.observed;

  await newcomer.page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await expect(newcomer.heading).toHaveText("Your payment has arrived");
});

test("a payment lost to a fork is explained before money is asked for again", async ({
  newcomer,
}) => {
  const staged = await StagedOrder.open(newcomer.page, unsettled.observed);
  await staged.connected();
  await newcomer.sees("10 more blocks, about 30 s");

  staged.push(unsettled.open);
  await newcomer.sees("look in your wallet before you send again");
});

test("an order that is gone takes its instructions with it", async ({ newcomer }) => {
  const staged = await StagedOrder.open(newcomer.page, unsettled.open);
  await staged.connected();
  await newcomer.instructions();

  staged.push(null);
  await expect(newcomer.heading).toHaveText("This browser has no order");
  await expect(newcomer.page.locator("#instructions")).toBeHidden();
  await newcomer.follow("Continue with a backup");
  await newcomer.isAt("/resume");
});
