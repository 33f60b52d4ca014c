// Advice for a buyer whose payment does not show, and the form that reaches the operator.

import { apiOf, explain } from "../api.ts";
import { t } from "../messages.ts";
import type { Order } from "../order/order.ts";
import type { State } from "../order/state.ts";
import { element, onAction, setStatus, setText, show } from "./dom.ts";

export function enableRequests(order: Order, onOrder: (order: Order) => void): void {
  const message = element<HTMLTextAreaElement>("request-message");
  const contact = element<HTMLInputElement>("request-contact");
  const refuse = (reason: string) => setStatus("request-status", "bad", reason);

  onAction("request", async () => {
    if (message.value.trim() === "") return refuse(t("request.empty"));
    // No secret may leave the browser, even if its owner pastes it here.
    if (/5[HJK][1-9A-HJ-NP-Za-km-z]{49}/.test(message.value + contact.value)) {
      return refuse(t("request.secret"));
    }
    try {
      onOrder(await apiOf(order).leaveRequest(message.value, contact.value));
      message.value = "";
      setStatus("request-status", "good", t("request.sent"));
    } catch (error) {
      refuse(explain(error));
    }
  });
}

export function showHelp(order: Order | null, { mayHavePaid = false }: State): void {
  const { payment, payments = [], request } = order ?? {};
  show("help", Boolean(payment) || payments.length > 0);
  setText("help-title", t(mayHavePaid ? "help.paid.title" : "request.title"));
  show("help-paid", mayHavePaid);
  const state = request?.isOpen ? "request.open" : "request.closed";
  setText("request-left", request ? t(state, { message: request.message }) : "");
}
