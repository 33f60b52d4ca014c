// What a page says about each payment that has named its order.

import { t } from "../messages.ts";
import { isHeld, type Order, type Receipt, type Refund } from "./order.ts";
import { isChain } from "./rails.ts";

export interface Entry {
  title: string;
  body: string;
  /** The payment, unless it is dust or is not final yet. */
  receipt?: Receipt;
  /** It is a part of the price on a rail that the order has since left. */
  canFinish?: boolean;
}

/** Empty if the rest of the page says it all: the order has one payment, which bought its account. */
export function entries(order: Order): Entry[] {
  const { payments, arriving, status, dust, moreDust } = order;
  const all = payments.map((receipt) => entryOf(receipt, order));
  if (arriving && (payments.length > 0 || status !== "payment_observed")) {
    all.push({ title: t("receipt.arriving.title"), body: t("receipt.arriving.body") });
  }
  for (const { count, amount } of dust) {
    const title = t(moreDust ? "receipt.dust.more" : "receipt.dust.all", { count, amount });
    all.push({ title, body: t("receipt.dust") });
  }
  return all.length === 1 && payments[0]?.outcome === "used" ? [] : all;
}

function entryOf(receipt: Receipt, order: Order): Entry {
  const { amount, from, rail, outcome, refund } = receipt;
  const title = from
    ? t("receipt.from", { amount, name: from })
    : t("receipt.through", { amount, rail: t(`rail.${rail}`) });
  if (outcome === "refunded") return { title, body: describeRefund(refund), receipt };
  if (outcome === "part" && order.status === "awaiting_payment" && order.payment?.rail !== rail) {
    return { title, body: t("receipt.other_rail", { rail }), receipt, canFinish: isChain(rail) };
  }
  const isWaiting = isHeld(outcome) && outcome !== "part" && outcome !== "gift";
  const isStuck = isWaiting && !receipt.canUse && !receipt.refundOffer;
  const advice = isStuck && !order.canRename ? ` ${t("receipt.ask")}` : "";
  const wording = order.gift && outcome === "account_not_made" ? "cancelled" : outcome;
  return { title, body: t(`receipt.${wording}`) + advice, receipt };
}

function describeRefund(refund?: Refund | null): string {
  if (!refund) return t("receipt.refunded");
  const { rail, amount, status, to, claimUrl } = refund;
  if (claimUrl) return t("refund.claimable", { amount });
  if (status === "pending") return t("refund.pending", { amount });
  if (to) return t("refund.sent_to", { amount, name: to });
  return t(isChain(rail) ? "refund.sent" : "refund.by_provider", { amount });
}
