// Asks for the payment and follows it until the order is settled.

import { api, explain, secondsUntil } from "../api.ts";
import { t } from "../messages.ts";
import { embeddedOrder, type Order, pageOf, splitAmount, type Transfer } from "../order/order.ts";
import { countdown, type PaymentState, paymentState } from "../order/payment-state.ts";
import { goneState } from "../order/state.ts";
import { element, onAction, setText, show } from "../ui/dom.ts";
import { OrderFrame } from "../ui/order-frame.ts";
import { drawQr } from "../ui/qr.ts";
import { enableWallet } from "../ui/wallet.ts";

declare global {
  interface DocumentEventMap {
    /** Tells extension scripts what is due now, or null when nothing should be sent. */
    "join:due": CustomEvent<Transfer | null>;
  }
}

const HURRY_SECONDS = 120;

export function paymentPage(): void {
  let order: Order | null = embeddedOrder(element("order"));
  let due: Transfer | null = null;
  let failure: string | null = null;
  const frame = new OrderFrame(update);

  function update(next: Order | null): void {
    if (next?.provisioning) {
      location.replace(pageOf(next));
      return;
    }
    if (next?.status !== order?.status) show("dropped", wasDropped(order, next));
    order = next;
    render();
  }

  function render(): void {
    const secondsLeft = order && secondsUntil(order.expiresAt);
    let state: PaymentState = order ? paymentState(order, secondsLeft) : goneState();
    const unprepared = order?.status === "awaiting_payment" && !state.followsChain;
    const stuck = unprepared ? failure : null;
    if (stuck) {
      state = {
        mood: "trouble",
        title: t("pay.unavailable.title"),
        body: stuck,
        needsPerson: true,
      };
    }
    frame.show(order, state);
    show("retry", stuck !== null);
    show("restart", stuck !== null || order?.status === "expired");
    show("renew", order?.status === "expired");
    setText("time-left", countdown(secondsLeft ?? 0));
    show("hurry", secondsLeft !== null && secondsLeft < HURRY_SECONDS);
    if (order) showSummary(order);
    if (JSON.stringify(state.due ?? null) !== JSON.stringify(due)) {
      due = state.due ?? null;
      showInstructions(due);
    }
  }

  /** Gets the instructions if there are none yet. Either reply also tells the server's clock. */
  async function prepare(): Promise<void> {
    try {
      if (order?.status === "awaiting_payment" && !order.payment) {
        const reply = await api.chooseRail();
        // The stream may have overtaken this reply, and then knows better.
        if (order && !order.payment) order = reply.order;
      } else {
        await api.currentOrder();
      }
      failure = null;
    } catch (error) {
      failure = explain(error);
    }
    render();
  }

  enableWallet(() => due);
  onAction("retry", prepare);
  render();
  setInterval(render, 1000);
  void prepare();
}

/** A payment that was in a block and now counts for nothing has been lost to a fork. */
function wasDropped(before: Order | null, after: Order | null): boolean {
  return (
    before?.status === "payment_observed" &&
    after?.status === "awaiting_payment" &&
    after.payment?.received === before.payment?.received
  );
}

function showSummary({ username, payment }: Order): void {
  setText("summary-name", `@${username}`);
  show("summary-price", payment !== null);
  if (!payment) return;
  setText("summary-fee", payment.fee);
  setText("summary-balance", payment.startingBalance);
  setText("summary-total", payment.amount);
}

function showInstructions(due: Transfer | null): void {
  show("instructions", due !== null);
  show("scan", due !== null);
  document.dispatchEvent(new CustomEvent("join:due", { detail: due }));
  if (!due) return;
  setText("pay-to", due.to);
  setText("pay-amount", due.amount);
  // A wallet's amount field takes the figure alone.
  element("pay-amount").dataset.value = splitAmount(due.amount).figure;
  setText("pay-memo", due.memo);
  setText("wallet-status", "");
  drawQr(due.to);
}
