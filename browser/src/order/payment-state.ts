import { t, type Values } from "../messages.ts";
import type { Order, Transfer } from "./order.ts";
import type { State } from "./state.ts";

export interface PaymentState extends State {
  /** What to send. Absent whenever sending would be a mistake. */
  due?: Transfer;
}

type Wording =
  | NonNullable<Order["review"]>
  | "review"
  | "late"
  | "expired"
  | "observed"
  | "closing"
  | "preparing"
  | "open"
  | "short";

/** `secondsLeft` is null until the server's clock is known. */
export function paymentState(order: Order, secondsLeft: number | null): PaymentState {
  switch (order.status) {
    case "manual_review":
      return { ...words(order.review ?? "review"), mood: "trouble", needsPerson: true };
    case "payment_recorded":
      return { ...words("late"), mood: "trouble", needsPerson: true };
    case "expired":
      return { ...words("expired"), mood: "lapsed", needsPerson: true };
    case "payment_observed":
    case "settled":
      return {
        ...words("observed"),
        mood: "working",
        followsChain: true,
        awaitedBlock: order.detection?.foundBlock,
      };
    case "awaiting_payment":
      return unpaidState(order, secondsLeft);
  }
}

function unpaidState({ payment, finalizing }: Order, secondsLeft: number | null): PaymentState {
  if (finalizing || (secondsLeft !== null && secondsLeft <= 0)) {
    return { ...words("closing"), mood: "working", followsChain: true };
  }
  if (!payment || secondsLeft === null) return { ...words("preparing"), mood: "working" };
  const { to, memo, received, amount: total, remaining: amount } = payment;
  return {
    ...words(amount === total ? "open" : "short", { amount, received, total }),
    mood: "asking",
    followsChain: true,
    due: { to, amount, memo },
  };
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
