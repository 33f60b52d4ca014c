import { t, type Values } from "../messages.ts";
import {
  hasReceived,
  holdsUnusable,
  isPaidElsewhere,
  type Order,
  type Payment,
  type Transfer,
} from "./order.ts";
import { isChain, type Provider } from "./rails.ts";
import { needsPerson, refundedState, type State } from "./state.ts";

export interface PaymentState extends State {
  /** What to send. Absent whenever sending would be a mistake. */
  due?: Transfer;
  /** The provider's page, while it can be paid. */
  checkout?: { url: string; label: string };
  /** No money is known to be on its way, so another rail may be chosen. */
  mayChoose?: boolean;
}

/** How the buyer came back from a provider's page. It is only a hint, and does not prove a payment. */
export type Return = "returned" | "cancelled" | null;

type Wording =
  | NonNullable<Order["review"]>
  | NonNullable<Order["withdrawal"]>
  | "review"
  | "no_room"
  | "checking"
  | "earlier"
  | "unusable"
  | "late"
  | "expired"
  | "observed"
  | "observed_late"
  | "pending"
  | "closing"
  | "closing_checkout"
  | "choose"
  | "change"
  | "checkout"
  | "closed"
  | "declined"
  | "refused"
  | NonNullable<Return>
  | "preparing"
  | "open"
  | "short";

/** `secondsLeft` is null until the server's clock is known. */
export function paymentState(
  order: Order,
  secondsLeft: number | null,
  cameBack: Return = null,
): PaymentState {
  const refunded = refundedState(order);
  const isLate = secondsLeft !== null && secondsLeft <= 0 && !order.finalizing;
  switch (order.status) {
    case "manual_review": {
      const { received = "", amount: total = "", excess } = order.payment ?? {};
      const wording = words(reviewWording(order), { received, total, excess: excess ?? "" });
      return refunded ?? { ...wording, mood: "trouble", needsPerson: needsPerson(order) };
    }
    case "payment_recorded": {
      const lacksRoom = order.payments.some(({ outcome }) => outcome === "no_room");
      const wording = words(lacksRoom ? "no_room" : "late");
      return { ...wording, mood: "trouble", needsPerson: needsPerson(order) };
    }
    case "expired":
      return endedState(order, refunded);
    case "payment_observed":
    case "settled":
      if (isAtProvider(order)) return { ...words("pending"), mood: "working" };
      return {
        ...words(isLate ? "observed_late" : "observed"),
        mood: "working",
        followsChain: true,
        awaitedBlock: order.detection?.foundBlock,
      };
    case "awaiting_payment":
      return unpaidState(order, secondsLeft, cameBack);
  }
}

/** What the page says above the list of rails. */
export function choosingState({ payment }: Order): PaymentState {
  return { ...words(payment ? "change" : "choose"), mood: "asking" };
}

/** What the page says in place of a bill, if the buyer has sent money that this order cannot count. */
export function paidEarlierState(order: Order): PaymentState | null {
  if (isPaidElsewhere(order)) return { ...words("earlier"), mood: "trouble" };
  return holdsUnusable(order) ? unusableState() : null;
}

function unusableState(): PaymentState {
  return { ...words("unusable"), mood: "trouble", needsPerson: true };
}

/** The payment that sent an order to review may have been refunded, while another is still held. */
function reviewWording(order: Order): Wording {
  const { review, payment } = order;
  if (review === "overpaid" && !payment?.excess) return "late";
  if (review === "underpaid" && !hasReceived(order)) return "late";
  return review ?? "review";
}

/** It says that no payment came only once every block has been checked. */
function endedState(order: Order, refunded: State | null): PaymentState {
  const { withdrawal, finalizing, checking, username: name } = order;
  if (refunded) return refunded;
  // The name may have gone to the buyer's own other order.
  if (withdrawal && isPaidElsewhere(order)) return { ...words("earlier"), mood: "trouble" };
  if (withdrawal) return { ...words(withdrawal, { name }), mood: "lapsed", mayHavePaid: true };
  if (finalizing) return closingState(order);
  if (checking) return { ...words("checking"), mood: "working", mayHavePaid: true };
  if (holdsUnusable(order)) return unusableState();
  return { ...words("expired"), mood: "lapsed", mayHavePaid: true };
}

function closingState(order: Order): PaymentState {
  const wording = isAtProvider(order) ? "closing_checkout" : "closing";
  return { ...words(wording), mood: "working", followsChain: true, mayHavePaid: true };
}

function unpaidState(order: Order, secondsLeft: number | null, cameBack: Return): PaymentState {
  const { payment, finalizing } = order;
  if (finalizing || (secondsLeft !== null && secondsLeft <= 0)) return closingState(order);
  if (!payment || secondsLeft === null) {
    return { ...words("preparing"), mood: "working", mayChoose: secondsLeft !== null };
  }
  const { rail, to, memo, received, amount: total, remaining: amount } = payment;
  if (!isChain(rail)) return { ...checkoutState(rail, payment, cameBack), mayHavePaid: true };
  const network = t(`network.${rail}`);
  return {
    ...words(hasReceived(order) ? "short" : "open", { amount, received, total, network }),
    mood: "asking",
    followsChain: true,
    mayHavePaid: true,
    due: { to: to as string, amount, memo },
    // A part payment counts on its own rail alone.
    mayChoose: !hasReceived(order),
  };
}

function checkoutState(rail: Provider, payment: Payment, cameBack: Return): PaymentState {
  const { amount, checkoutUrl: url, decline } = payment;
  if (!url) return { ...words("closed"), mood: "lapsed", mayChoose: true };
  const provider = t(`provider.${rail}`);
  if (decline) {
    return {
      ...words(decline === "buyer" ? "declined" : "refused", { provider }),
      mood: "asking",
      checkout: { url, label: t("checkout.retry", { provider }) },
      mayChoose: true,
    };
  }
  const isAwaited = cameBack === "returned";
  return {
    ...words(cameBack ?? "checkout", { amount, provider }),
    mood: isAwaited ? "working" : "asking",
    checkout: { url, label: t(isAwaited ? "checkout.again" : "checkout.open", { provider }) },
    mayChoose: true,
  };
}

function isAtProvider({ payment }: Order): boolean {
  return payment ? !isChain(payment.rail) : false;
}

function words(wording: Wording, values?: Values) {
  return { title: t(`pay.${wording}.title`, values), body: t(`pay.${wording}.body`, values) };
}

/** Minutes and seconds, as in `29:05`, with hours in front when there are any. */
export function countdown(secondsLeft: number): string {
  const whole = Math.max(0, Math.floor(secondsLeft));
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const pad = (count: number) => String(count).padStart(2, "0");
  return `${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(whole % 60)}`;
}
