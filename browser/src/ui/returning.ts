// The choice between resuming and abandoning, for a browser that comes back with an order.

import { apiOf, explain, failedWith, type Release, secondsUntil } from "../api.ts";
import { roughly, t } from "../messages.ts";
import { embeddedOrder, type Order } from "../order/order.ts";
import { element, onAction, setStatus, setText, show } from "./dom.ts";
import type { NameField } from "./name-field.ts";

export function greetReturningVisitor(nameField: NameField): void {
  const order = embeddedOrder(element("returning"));
  const name = order.username;
  const progress = progressOf(order);
  const isInvited = order.kind !== "account" && progress !== "complete";
  setText(
    "returning-summary",
    t(isInvited ? "invite.returning" : `returning.${progress}`, { name }),
  );
  if (progress === "complete") nameField.own = name;

  onAction("abandon", async () => {
    try {
      const { release } = await apiOf(order).abandon();
      element("returning").remove();
      show("name-step", true);
      if (progress === "complete" || isInvited) return nameField.focus();
      // A name that someone else has registered is neither reserved nor free.
      if (order.nameTaken) say(t("release.taken"));
      else showRelease(name, release);
      element("release").focus();
    } catch (error) {
      if (failedWith(error, "order_not_found")) location.reload();
      else setStatus("abandon-status", "bad", explain(error));
    }
  });
}

function progressOf(order: Order) {
  if (order.provisioning?.status.startsWith("complete")) return "complete";
  if (order.canRename) return "taken";
  return order.status === "awaiting_payment" && order.payments.length === 0 ? "unpaid" : "paid";
}

function showRelease(name: string, release: Release): void {
  const seconds = (release.retryAt && secondsUntil(release.retryAt)) || 0;
  const sent = release.status as "released" | "pending" | "processing";
  const status = sent === "pending" && seconds <= 0 ? "finalizing" : sent;
  say(t(`release.${status}`, { name, wait: roughly(seconds) }));
  if (status === "pending") setTimeout(() => showRelease(name, release), 1000);
}

function say(text: string): void {
  setText("release", text);
  show("release", true);
}
