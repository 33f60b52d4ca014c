// Every step and state, in both themes and at both widths. Each is also photographed, into the
// test's folder under `target/playwright`.

import { expect, type Locator } from "@playwright/test";
import { settled, unsettled } from "../../browser/tests/sample-orders.ts";
import { audit, SCREENS } from "../support/audit.ts";
import { test } from "../support/fixtures.ts";
import { StagedOrder } from "../support/staged-order.ts";

for (const [index, [colorScheme, width]] of SCREENS.entries()) {
  test.describe(`${colorScheme} at ${width} px`, () => {
    test.use({ colorScheme, viewport: { width, height: 740 }, reducedMotion: "reduce" });

    test("each step is accessible", async ({ newcomer }) => {
      const { page } = newcomer;
      for (const path of ["terms", "resume", ""]) {
        await page.goto(`/${path}`);
        await audit(page, path || "name");
      }
      await newcomer.nameField.fill("alice");
      await newcomer.sees("already exists");
      await audit(page, "name-taken");

      await newcomer.chooseName("nadia");
      const backup = await newcomer.downloadBackup();
      await page.getByText("Show the backup on screen").click();
      await audit(page, "keys");
      await newcomer.press("I have saved it");
      await newcomer.chooseFile(backup);
      await newcomer.sees("holds all the keys");
      await audit(page, "proof");

      await newcomer.press("Continue to payment");
      await expect(newcomer.offer("CARD")).toBeEnabled();
      await audit(page, "rails");
      await newcomer.choose("HIVE");
      await page.getByText("Pay with a wallet extension").click();
      await audit(page, "payment");
      await page.goto("/");
      await audit(page, "returning");

      await newcomer.follow("Go to my order");
      await newcomer.press("Pay from alice");
      await newcomer.isWelcomed("nadia");
      await page.getByText("Transaction ids").click();
      await audit(page, "complete");
    });

    // Colour depends on the theme alone and layout on the width alone, so two screens cover both.
    if (index >= 2) return;

    test("each state of a payment is accessible", async ({ newcomer }) => {
      await newcomer.order("nadia");
      const staged = await StagedOrder.open(newcomer.page, unsettled.open);
      const headings: Record<keyof typeof unsettled, string> = {
        open: "Send 300.000 BLURT",
        short: "Send the remaining 180.000 BLURT",
        observed: "Your payment has arrived",
        closing: "Time is up",
        expired: "This order has expired",
        checking: "Looking for your payment",
        unchecked: "Time is up",
        nameTaken: "Someone else has registered",
        displaced: "lost its place",
        noRoom: "could not make your account",
        late: "late, or not as ordered",
        unusable: "cannot pay for this order",
        underpaid: "fell short",
        overpaid: "more than the price",
        wrongAsset: "another currency",
        checkout: "Pay 0.60 USD",
        pending: "on its way",
        closed: "This checkout has closed",
        refunded: "is refunded",
      };
      for (const [state, order] of Object.entries(unsettled)) {
        await staged.load(order);
        await expect(newcomer.heading).toContainText(headings[state as keyof typeof headings]);
        await audit(newcomer.page, state);
      }
    });

    test("each state of an account's creation is accessible", async ({ newcomer }) => {
      await newcomer.order("nadia");
      await newcomer.press("Pay from alice");
      await newcomer.isAt("/account-creation");
      const staged = await StagedOrder.open(newcomer.page, settled.creating);
      const explanations: Record<keyof typeof settled, string> = {
        creating: "We are sending the account",
        waitingForFunds: "needs a top-up",
        referring: "Next we record who referred you",
        securing: "waiting for the network to make it final",
        complete: "Your account is final",
        completeUnreferred: "Not needed",
        referralMissed: "Your account and its balance are not affected",
        nameTaken: "Someone else registered the name",
        renaming: "can take a few minutes",
        feeChanged: "from 100.000 BLURT to 120.000 BLURT",
        paidTwice: "At least 1,000 tiny transfers",
        renamable: "good for another name",
        givenBack: "has been sent to @bob",
        feeRose: "rose above what you paid",
        refused: "after several tries",
      };
      for (const [state, order] of Object.entries(settled)) {
        await staged.load(order);
        await newcomer.sees(explanations[state as keyof typeof explanations]);
        await audit(newcomer.page, state);
      }
    });
  });
}

test("the keyboard alone gets a newcomer to an account", async ({ newcomer }) => {
  const { page } = newcomer;
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  const tabTo = async (control: Locator) => {
    await expect(control).toBeVisible();
    for (let presses = 0; presses < 10; presses++) {
      await page.keyboard.press("Tab");
      if (await control.evaluate((element) => element.matches(":focus-visible"))) return;
    }
    throw new Error(`ten presses of Tab did not reach ${control}`);
  };

  await page.goto("/");
  await tabTo(newcomer.nameField);
  await page.keyboard.type("nadia\n");
  await expect(page.getByRole("heading", { name: "Save your keys" })).toBeFocused();
  await tabTo(button("Download backup"));
  const backup = await newcomer.downloadBackup(() => page.keyboard.press("Enter"));
  await tabTo(button("I have saved it"));
  await page.keyboard.press("Space");
  await expect(page.getByRole("heading", { name: "Check your backup" })).toBeFocused();
  await tabTo(page.getByLabel("Choose the backup file"));
  await tabTo(newcomer.pasteField);
  await page.keyboard.insertText(backup);
  await tabTo(button("Continue to payment"));
  await page.keyboard.press("Enter");
  await expect(newcomer.offer("BLURT")).toBeEnabled();
  await tabTo(newcomer.offer("BLURT"));
  await page.keyboard.press("Enter");
  await tabTo(button("Copy Memo"));
  await tabTo(button("Pay from alice"));
  await page.keyboard.press("Enter");
  await newcomer.isWelcomed("nadia");
});
