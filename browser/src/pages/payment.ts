// Asks for the payment and follows it until the order is settled.

import { api, explain, failedWith, secondsUntil } from "../api.ts";
import { t } from "../messages.ts";
import { embeddedOrder, type Order, pageOf, type Transfer } from "../order/order.ts";
import {
  choosingState,
  countdown,
  type PaymentState,
  paymentState,
  type Return,
} from "../order/payment-state.ts";
import type { Rail } from "../order/rails.ts";
import { goneState, refundedState } from "../order/state.ts";
import { Chooser } from "../ui/chooser.ts";
import { element, onAction, setText, show } from "../ui/dom.ts";
import { showInstructions } from "../ui/instructions.ts";
import { OrderFrame } from "../ui/order-frame.ts";
import { enableWallet } from "../ui/wallet.ts";

const HURRY_SECONDS = 120;

export function paymentPage(): void {
  let order: Order | null = embeddedOrder(element("order"));
  let due: Transfer | null = null;
  let failure: string | null = null;
  let isChanging = false;
  const frame = new OrderFrame(update);
  const chooser = new Chooser(choose);

  function update(next: Order | null): void {
    if (next?.provisioning) {
      location.replace(pageOf(next));
      return;
    }
    if (next?.status !== order?.status) {
      show("dropped", wasDropped(order, next));
      isChanging = false;
    }
    order = next;
    render();
  }

  function render(): void {
    const secondsLeft = order && secondsUntil(order.expiresAt);
    let state: PaymentState = order ? paymentState(order, secondsLeft, cameBack()) : goneState();
    const unprepared = !order?.payment || secondsLeft === null;
    const isUnpaid = order?.status === "awaiting_payment" && !state.followsChain;
    const stuck = isUnpaid && unprepared ? failure : null;
    const mayChoose = chooser.hasChoice && state.mayChoose === true && !stuck;
    const isChoosing = mayChoose && (isChanging || !order?.payment);
    if (stuck) state = stuckState(stuck);
    if (order && isChoosing) {
      state = choosingState(order);
      chooser.open(order.payment ?? null);
    } else {
      chooser.close();
    }

    frame.show(order, state);
    show("retry", stuck !== null);
    const isRefunded = order?.status === "manual_review" && refundedState(order) !== null;
    show("restart", stuck !== null || order?.status === "expired" || isRefunded);
    show("renew", order?.status === "expired");
    if (order?.refunds.length) element<HTMLAnchorElement>("renew").search = "renew";
    show("change-rail", mayChoose && !isChoosing);
    show("deadline", state.mood === "asking");
    setText("time-left", countdown(secondsLeft ?? 0));
    show("hurry", state.mood === "asking" && secondsLeft !== null && secondsLeft < HURRY_SECONDS);
    showCheckout(state);
    if (order) showSummary(order, isChoosing);
    if (JSON.stringify(state.due ?? null) !== JSON.stringify(due)) {
      due = state.due ?? null;
      showInstructions(due);
    }
  }

  async function takeRail(rail: Rail): Promise<void> {
    const before = order?.payment?.rail;
    const response = await api.chooseRail(rail);
    // If the stream has already sent a newer order, keep that one.
    if (order?.status === "awaiting_payment" && order.payment?.rail === before)
      order = response.order;
  }

  /** Selects the only rail if there is no choice. Either request also gets the server's time. */
  async function prepare(): Promise<void> {
    try {
      const lacksRail = order?.status === "awaiting_payment" && !order.payment;
      await (lacksRail && !chooser.hasChoice ? takeRail("BLURT") : api.currentOrder());
      failure = null;
    } catch (error) {
      failure = explain(error);
    }
    render();
  }

  async function choose(rail: Rail): Promise<string | null> {
    try {
      await takeRail(rail);
    } catch (error) {
      // No other rail would help.
      if (failedWith(error, "username_taken")) failure = explain(error);
      return failedWith(error, "rail_unavailable") ? t("chooser.refused") : explain(error);
    }
    history.replaceState(null, "", location.pathname);
    setChanging(false);
    return null;
  }

  /** The pressed control disappears, so the keyboard's focus moves to the heading. */
  function setChanging(changing: boolean): void {
    isChanging = changing;
    render();
    scrollTo(0, 0);
    element("state-title").focus();
  }

  enableWallet(() => due);
  onAction("retry", prepare);
  onAction("change-rail", () => setChanging(true));
  onAction("chooser-back", () => setChanging(false));
  render();
  setInterval(render, 1000);
  void prepare();
}

function cameBack(): Return {
  const how = new URLSearchParams(location.search).get("checkout");
  return how === "returned" || how === "cancelled" ? how : null;
}

function stuckState(body: string): PaymentState {
  return { mood: "trouble", title: t("pay.unavailable.title"), body, needsPerson: true };
}

/** Whether a fork removed a payment: it was seen in a block, and is no longer counted. */
function wasDropped(before: Order | null, after: Order | null): boolean {
  return (
    before?.status === "payment_observed" &&
    after?.status === "awaiting_payment" &&
    Boolean(before.detection) &&
    after.payment?.received === before.payment?.received
  );
}

function showCheckout({ checkout, mood }: PaymentState): void {
  show("checkout", checkout !== undefined);
  if (!checkout) return;
  const link = element<HTMLAnchorElement>("checkout");
  link.href = checkout.url;
  link.classList.toggle("primary", mood === "asking");
  setText("checkout", checkout.label);
}

function showSummary({ username, payment }: Order, isChoosing: boolean): void {
  setText("summary-name", `@${username}`);
  show("summary-price", Boolean(payment) && !isChoosing);
  if (!payment) return;
  setText("summary-fee", payment.fee);
  setText("summary-balance", payment.startingBalance);
  for (const line of ["subtotal", "margin", "surcharge"] as const) {
    show(`summary-${line}-row`, Boolean(payment[line]));
    setText(`summary-${line}`, payment[line] ?? "");
  }
  setText("summary-total", payment.amount);
}
