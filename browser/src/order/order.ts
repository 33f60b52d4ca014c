// An order as the server shows it. Amounts are text such as "300.000 BLURT", and the browser
// never computes with them.

import type { Schemas } from "../schema.ts";

export type Order = Schemas["View"];
export type Payment = Schemas["PaymentView"];
export type PriceLines = Schemas["PriceLines"];
export type Refund = Schemas["RefundView"];
export type Receipt = Schemas["StatementLine"];
export type Detection = Schemas["DetectionView"];
export type Provisioning = Schemas["ProvisioningView"];
export type Operation = Schemas["OperationView"];

/** What the buyer must send on a chain. */
export interface Transfer {
  to: string;
  amount: string;
  memo: string;
}

/** The order that the server rendered into the page. */
export function embeddedOrder(holder: HTMLElement): Order {
  return JSON.parse(holder.dataset.order as string);
}

/** The address names the order, so that each tab stays with its own. */
export function pageOf({ gift, provisioning, reference }: Order): string {
  if (gift) return `/gift/link?order=${reference}`;
  return `${provisioning ? "/account-creation" : "/payment"}?order=${reference}`;
}

/** Whether we hold a payment of the order's that has bought nothing. */
export function holdsMoney({ payments }: Order): boolean {
  return payments.some(({ outcome }) => isHeld(outcome));
}

export function isHeld(outcome: Receipt["outcome"]): boolean {
  return !["used", "refunded", "dismissed"].includes(outcome);
}

/** Whether we hold a transfer of the order's that was sent in a way that cannot pay. */
export function holdsUnusable({ payments }: Order): boolean {
  return payments.some(({ outcome }) => outcome === "savings" || outcome === "recurrent");
}

/** Whether another order of the same backup has a payment that is not refunded. */
export function isPaidElsewhere({ otherOrders }: Order): boolean {
  return otherOrders.some(({ isPaid }) => isPaid);
}

/** Whether the page may offer a new order. It does not while money that was sent may do instead. */
export function needsNewOrder(order: Order): boolean {
  if (!order.canRenew || order.payments.some(({ canUse }) => canUse)) return false;
  // The order that holds the money makes the offer, so that the buyer sees that money first.
  return holdsMoney(order) || !isPaidElsewhere(order);
}

/** Whether anything is paid against the quote, and not refunded. */
export function hasReceived({ payment }: Order): boolean {
  return payment?.remaining !== payment?.amount;
}

export function splitAmount(amount: string): { figure: string; symbol: string } {
  const [figure = "", symbol = ""] = amount.split(" ");
  return { figure, symbol };
}
