// An order as the server shows it. Amounts are text such as "300.000 BLURT", and the browser
// never computes with them.

import type { Chain, Rail } from "./rails.ts";

export interface Order {
  reference: string;
  username: string;
  expiresAt: string;
  status:
    | "awaiting_payment"
    | "payment_observed"
    | "payment_recorded"
    | "manual_review"
    | "settled"
    | "expired";
  review: "underpaid" | "overpaid" | "wrong_asset" | null;
  /** The deadline has passed, and the chain is still being searched for a payment made in time. */
  finalizing: boolean;
  payment: Payment | null;
  detection: Detection | null;
  provisioning: Provisioning | null;
  /** Its name was taken, and its payment will buy another. */
  canRename: boolean;
  refunds: Refund[];
}

export interface Transfer {
  to: string;
  amount: string;
  memo: string;
}

/** The lines that add up to a price. One with neither a margin nor a surcharge has none. */
export interface PriceLines {
  subtotal?: string;
  margin?: string;
  surcharge?: string;
}

export interface Payment extends PriceLines {
  rail: Rail;
  /** The account to pay, on a chain. */
  to: string | null;
  /** The provider's page, for as long as it can be paid. */
  checkoutUrl: string | null;
  /** Whose side the cause is on, while the provider has refused the last payment. */
  decline?: "buyer" | "seller";
  amount: string;
  memo: string;
  fee: string;
  startingBalance: string;
  received: string;
  remaining: string;
}

export interface Refund {
  rail: Rail;
  amount: string;
  status: "pending" | "done";
  to: string | null;
  /** Where a Lightning payer claims it. */
  claimUrl: string | null;
}

export interface Detection {
  chain: Chain;
  headBlock: number;
  lastIrreversibleBlock: number;
  blockIntervalSeconds: number | null;
  foundBlock: number | null;
  transactionId: string | null;
}

export interface Provisioning {
  status:
    | "creating_account"
    | "finalizing"
    | "complete"
    | "complete_with_incident"
    | "needs_intervention";
  waitingForFunds: boolean;
  operations: [account: Operation, transfer: Operation, referral: Operation];
}

export interface Operation {
  kind: "account_create" | "transfer" | "referral";
  status:
    | "pending"
    | "broadcast_pending"
    | "broadcast"
    | "included"
    | "confirmed"
    | "not_required"
    | "incident";
  incident: "fee_unpayable" | "attempts_exhausted" | "name_taken" | "referral_window_missed" | null;
  transactionId: string | null;
  block: number | null;
  amount: string | null;
}

/** The order that the server rendered into the page. */
export function embeddedOrder(holder: HTMLElement): Order {
  return JSON.parse(holder.dataset.order as string);
}

export function pageOf(order: Order): string {
  return order.provisioning ? "/account-creation" : "/payment";
}

/** Whether anything is paid against the quote, and not refunded. */
export function hasReceived({ payment }: Order): boolean {
  return payment !== null && payment.remaining !== payment.amount;
}

export function splitAmount(amount: string): { figure: string; symbol: string } {
  const [figure = "", symbol = ""] = amount.split(" ");
  return { figure, symbol };
}
