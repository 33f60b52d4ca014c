import { expect, test } from "@playwright/test";
import type { Order } from "../src/order/order.ts";
import { countdown, paymentState } from "../src/order/payment-state.ts";
import { progressState, stages } from "../src/order/progress-state.ts";
import { describeWait } from "../src/order/state.ts";
import { detection, settled, unsettled } from "./sample-orders.ts";

function namesWhere<Sample>(samples: Record<string, Sample>, holds: (sample: Sample) => unknown) {
  return Object.entries(samples).flatMap(([name, sample]) => (holds(sample) ? [name] : []));
}

test("money is asked for only while sending it is right", () => {
  expect(namesWhere(unsettled, (order) => paymentState(order, 60).due)).toEqual(["open", "short"]);
  expect(paymentState(unsettled.open, 0).due).toBeUndefined();
  expect(paymentState(unsettled.open, null).due).toBeUndefined();
});

test("another rail is offered only while no money is known to be on its way", () => {
  const offered = namesWhere(unsettled, (order) => paymentState(order, 60).mayChoose);
  expect(offered).toEqual(["open", "checkout", "closed"]);
  expect(paymentState(unsettled.checkout, 0).mayChoose).toBeUndefined();
});

test("a provider's page is offered only while it can be paid", () => {
  expect(namesWhere(unsettled, (order) => paymentState(order, 60).checkout)).toEqual(["checkout"]);
  expect(paymentState(unsettled.checkout, 0).checkout).toBeUndefined();
  expect(paymentState(unsettled.checkout, 60, "returned").title).toBe("Waiting for Stripe");
  expect(paymentState(unsettled.checkout, 60, "cancelled").title).toBe("You left without paying");
});

test("after a part payment only the remainder is due", () => {
  expect(paymentState(unsettled.short, 60).due?.amount).toBe("180.000 BLURT");
});

test("support is offered wherever nothing more happens by itself, and the buyer can do nothing", () => {
  expect(namesWhere(unsettled, (order) => paymentState(order, 60).needsPerson)).toEqual([
    "noRoom",
    "unusable",
    "underpaid",
    "wrongAsset",
  ]);
  expect(
    namesWhere(settled, (order) => progressState(order, order.provisioning).needsPerson),
  ).toEqual(["waitingForFunds", "nameTaken", "feeRose", "refused"]);
});

test("no page says that no payment came while blocks are unchecked", () => {
  const denies = (order: Order) => paymentState(order, 0).body.includes("no payment");
  expect(namesWhere(unsettled, denies)).toEqual(["expired"]);
});

test("a payment that is seen after the order has ended promises no account", () => {
  const title = (order: Order) => paymentState(order, -5).title;
  expect(title(unsettled.observed)).toBe("Your payment has arrived late");
  expect(title({ ...unsettled.observed, finalizing: true })).toBe("Your payment has arrived");
});

test("a review does not describe a payment that has been refunded", () => {
  const { overpaid, underpaid, open } = unsettled;
  for (const order of [overpaid, underpaid]) {
    expect(paymentState(order, 0).body).toContain("We received");
    expect(paymentState({ ...order, payment: open.payment }, 0).body).not.toContain("We received");
  }
});

test("success is claimed only for a final, funded account", () => {
  const moodOf = (order: typeof settled.complete) => progressState(order, order.provisioning).mood;
  expect(namesWhere(settled, (order) => moodOf(order) === "success")).toEqual([
    "complete",
    "completeUnreferred",
    "referralMissed",
  ]);
});

test("the slowest included operation decides the wait", () => {
  expect(progressState(settled.securing, settled.securing.provisioning).awaitedBlock).toBe(
    54_000_012,
  );
  expect(describeWait(54_000_012, detection)).toBe("10 more blocks, about 30 s");
  expect(describeWait(54_000_003, detection)).toBe("1 more block, about 3 s");
  expect(describeWait(54_000_003, { ...detection, blockIntervalSeconds: null })).toBe(
    "1 more block",
  );
  expect(describeWait(54_000_002, detection)).toBe("Confirming against the final blocks");
});

test("a stage that will not happen shows no amount", () => {
  const shown = stages(settled.nameTaken, settled.nameTaken.provisioning).slice(1);
  expect(shown.map(({ mark }) => mark)).toEqual(["incident", "incident", "halted"]);
  expect(shown.flatMap(({ facts }) => facts)).toEqual([]);
});

test("time left reads like a clock and stops at zero", () => {
  expect([3725, 1745.9, 9, -4].map(countdown)).toEqual(["1:02:05", "29:05", "0:09", "0:00"]);
});
