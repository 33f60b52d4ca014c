// What a page says about an order. Deciding it is pure; `OrderFrame` draws it.

import { roughly, t } from "../messages.ts";
import { type Detection, holdsMoney, type Order } from "./order.ts";

export interface State {
  mood: "asking" | "working" | "success" | "trouble" | "lapsed";
  title: string;
  body: string;
  needsPerson?: boolean;
  /** New blocks are expected, so show a notice if none arrive. */
  followsChain?: boolean;
  /** The block whose finality the order waits for. */
  awaitedBlock?: number | null;
  /** The buyer may have sent a payment that does not show. */
  mayHavePaid?: boolean;
  /** Offer a new order, although this one goes on. */
  offersRenewal?: boolean;
}

export function goneState(): State {
  return { mood: "lapsed", title: t("order.gone.title"), body: t("order.gone.body") };
}

/** The state of an order with no account, once everything that was paid is being refunded. */
export function refundedState(order: Order): State | null {
  if (order.refunds.length === 0 || holdsMoney(order)) return null;
  return { mood: "lapsed", title: t("order.refunded.title"), body: t("order.refunded.body") };
}

/** Whether the buyer can neither use nor send back any of the order's payments. */
export function needsPerson({ payments }: Order): boolean {
  return !payments.some(({ canUse, refundOffer }) => canUse || refundOffer);
}

/** Only the server decides that a block is final, so at zero blocks left this says "confirming". */
export function describeWait(block: number, detection: Detection): string {
  const count = block - detection.lastIrreversibleBlock;
  if (count <= 0) return t("finality.confirming");
  const blocks = t("finality.left", { count });
  const interval = detection.blockIntervalSeconds;
  return interval ? t("finality.timed", { blocks, wait: roughly(count * interval) }) : blocks;
}
