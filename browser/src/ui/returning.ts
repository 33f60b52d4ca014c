// The choice between resuming and abandoning, for a browser that comes back with an order.

import { api, explain, failedWith, type Release, secondsUntil } from "../api.ts";
import { roughly, t } from "../messages.ts";
import { embeddedOrder, hasReceived, type Order } from "../order/order.ts";
import { element, onAction, setStatus, setText, show } from "./dom.ts";

export function greetReturningVisitor(): void {
  const order = embeddedOrder(element("returning"));
  const name = order.username;
  setText("returning-summary", t(`returning.${progressOf(order)}`, { name }));

  onAction("abandon", async () => {
    try {
      const { release } = await api.abandon();
      element("returning").remove();
      show("name-step", true);
      if (progressOf(order) === "complete") return element("name").focus();
      showRelease(name, release);
      element("release").focus();
    } catch (error) {
      if (failedWith(error, "order_not_found")) location.reload();
      else setStatus("abandon-status", "bad", explain(error));
    }
  });
}

function progressOf(order: Order) {
  if (order.provisioning?.status === "complete") return "complete";
  if (order.canRename) return "taken";
  return order.status === "awaiting_payment" && !hasReceived(order) ? "unpaid" : "paid";
}

function showRelease(name: string, release: Release): void {
  const seconds = (release.retryAt && secondsUntil(release.retryAt)) || 0;
  const sent = release.status as "released" | "pending" | "processing";
  const status = sent === "pending" && seconds <= 0 ? "finalizing" : sent;
  setText("release", t(`release.${status}`, { name, wait: roughly(seconds) }));
  show("release", true);
  if (status === "pending") setTimeout(() => showRelease(name, release), 1000);
}
