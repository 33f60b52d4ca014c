// The list of an order's payments with what the buyer can do about each, on both of its pages.

import { apiOf, explain, failedWith } from "../api.ts";
import { type MessageKey, t } from "../messages.ts";
import type { Order } from "../order/order.ts";
import { type Entry, entries } from "../order/receipts.ts";
import { create, element, onAction, setStatus, show } from "./dom.ts";

export class Statement {
  private drawn = "";

  /** `onOrder` is given the order as an action has left it. */
  constructor(private readonly onOrder: (order: Order) => void) {}

  show(order: Order): void {
    const list = entries(order);
    // Drawing it again would take the keyboard's focus from a button.
    const content = JSON.stringify([list, order.otherOrders]);
    if (content === this.drawn) return;
    this.drawn = content;
    const others = order.otherOrders.map(({ reference }) =>
      item(t("receipt.other_order.title"), t("receipt.other_order.body", { reference }), [
        link(`/payment?order=${reference}`, "receipt.other_order.open"),
      ]),
    );
    const own = list.map((entry) => item(entry.title, entry.body, this.actions(order, entry)));
    show("statement", own.length + others.length > 0);
    element("statement-list").replaceChildren(...own, ...others);
  }

  private actions(order: Order, { receipt, canFinish }: Entry): HTMLElement[] {
    if (!receipt) return [];
    const { id, rail, canUse, refundOffer, refund } = receipt;
    const { usePayment, chooseRail } = apiOf(order);
    const query = new URLSearchParams({ order: order.reference, payment: id });
    return [
      canUse && this.button("receipt.use", () => usePayment(id)),
      canFinish && this.button("receipt.finish", () => chooseRail(rail)),
      refundOffer && link(`/refund?${query}`, "receipt.send_back"),
      refund?.claimUrl && link(refund.claimUrl, "refund.claim"),
    ].filter((action) => action instanceof HTMLElement);
  }

  private button(label: MessageKey, request: () => Promise<Order>): HTMLElement {
    const button = create("button", { type: "button", class: "button primary" }, t(label));
    onAction(button, async () => {
      try {
        setStatus("statement-status", "neutral", "");
        this.onOrder(await request());
        element("state-title").focus();
      } catch (error) {
        setStatus("statement-status", "bad", describeRefusal(error));
      }
    });
    return button;
  }
}

/** The usual messages say that nothing has been charged, which is not true here. */
function describeRefusal(error: unknown): string {
  if (failedWith(error, "username_taken")) return t("receipt.refused.taken");
  if (failedWith(error, "username_reserved")) return t("receipt.refused.reserved");
  return failedWith(error, "rail_unavailable") ? t("receipt.refused.closed") : explain(error);
}

function item(title: string, body: string, actions: HTMLElement[]): HTMLElement {
  const words = create("p", {}, create("strong", {}, title), " ", body);
  const buttons = actions.length > 0 ? [create("div", { class: "actions" }, ...actions)] : [];
  return create("li", {}, words, ...buttons);
}

function link(href: string, label: MessageKey): HTMLElement {
  return create("a", { href, rel: "noreferrer", class: "button" }, t(label));
}
