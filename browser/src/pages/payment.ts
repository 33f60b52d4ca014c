// Asks for the payment and follows it until the order is settled.

import { apiOf, explain, failedWith, secondsUntil } from "../api.ts";
import { formatAmount, t } from "../messages.ts";
import { embeddedOrder, type Order, pageOf, type Transfer } from "../order/order.ts";
import {
  choosingState,
  countdown,
  type PaymentState,
  paidEarlierState,
  paymentState,
  type Return,
} from "../order/payment-state.ts";
import { isChain, type Rail } from "../order/rails.ts";
import { goneState } from "../order/state.ts";
import { Chooser } from "../ui/chooser.ts";
import { element, onAction, setText, show } from "../ui/dom.ts";
import { showInstructions } from "../ui/instructions.ts";
import { OrderFrame } from "../ui/order-frame.ts";
import { enableWallet } from "../ui/wallet.ts";

const HURRY_SECONDS = 120;

export function paymentPage(): void {
  const first = embeddedOrder(element("order"));
  const api = apiOf(first);
  let order: Order | null = first;
  let due: Transfer | null = null;
  let failure: string | null = null;
  let isChanging = false;
  let isQuoting = false;
  let isCheckoutClosed = false;
  let isPayingAnyway = false;
  const frame = new OrderFrame(first, update);
  const chooser = new Chooser(choose);

  function update(next: Order | null): void {
    if (next?.provisioning || next?.gift) {
      frame.leaveFor(next);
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
    // The stream may bring the quote before the reply does. If the page showed it then, the reply
    // would scroll the page away under the buyer's finger.
    if (isQuoting) return;
    const secondsLeft = order && secondsUntil(order.expiresAt);
    let state: PaymentState = order ? paymentState(order, secondsLeft, cameBack()) : goneState();
    const isBill = order?.status === "awaiting_payment" && !isPayingAnyway;
    const paidEarlier = order && isBill ? paidEarlierState(order) : null;
    state = paidEarlier ?? state;
    const unprepared = !order?.payment || secondsLeft === null;
    const isUnpaid = order?.status === "awaiting_payment" && !state.followsChain;
    const stuck = isUnpaid && unprepared ? failure : null;
    const mayChoose = chooser.hasChoice && state.mayChoose === true && !stuck;
    const isChoosing = mayChoose && (isChanging || !order?.payment);
    if (stuck) state = stuckState(stuck);
    if (order && isChoosing) {
      state = { ...choosingState(order), offersRenewal: isCheckoutClosed };
      chooser.open(order.payment ?? null);
    } else {
      chooser.close();
    }

    frame.show(order, state);
    show("retry", stuck !== null);
    const isLapsedGift = order?.kind === "gift" && state.mood === "lapsed";
    show(
      "restart",
      stuck !== null || isLapsedGift || (order?.canRenew === true && state.mood !== "asking"),
    );
    show("pay-anyway", paidEarlier !== null);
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
    const quoted = await api.chooseRail(rail);
    // If the stream has already sent a newer order, keep that one.
    if (order?.status === "awaiting_payment" && order.payment?.rail === before) order = quoted;
  }

  /** Selects the only rail if there is no choice. Either request also gets the server's time. */
  async function prepare(): Promise<void> {
    try {
      const lacksRail = order?.status === "awaiting_payment" && !order.payment;
      await (lacksRail && !chooser.hasChoice ? takeRail("BLURT") : api.read());
      failure = null;
    } catch (error) {
      failure = explain(error);
    }
    render();
  }

  async function choose(rail: Rail): Promise<string | null> {
    isQuoting = true;
    try {
      await takeRail(rail);
    } catch (error) {
      if (!failedWith(error, "rail_unavailable")) return explain(error);
      isCheckoutClosed = !isChain(rail) && order?.canRenew === true;
      return t(isCheckoutClosed ? "chooser.closed" : "chooser.refused");
    } finally {
      isQuoting = false;
    }
    history.replaceState(null, "", pageOf(first));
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
  onAction("pay-anyway", () => {
    isPayingAnyway = true;
    setChanging(false);
  });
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

function showSummary({ kind, username, payment, referrer }: Order, isChoosing: boolean): void {
  setText("summary-referrer", referrer ? t("referral.by", { name: referrer }) : "");
  setText("summary-name", kind === "gift" ? t("gift.name") : `@${username}`);
  show("summary-price", Boolean(payment) && !isChoosing);
  if (!payment) return;
  setText("summary-fee", formatAmount(payment.fee));
  setText("summary-balance", formatAmount(payment.startingBalance));
  for (const line of ["subtotal", "margin", "surcharge"] as const) {
    show(`summary-${line}-row`, Boolean(payment[line]));
    setText(`summary-${line}`, formatAmount(payment[line] ?? ""));
  }
  setText("summary-total", formatAmount(payment.amount));
}
