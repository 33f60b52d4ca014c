// Finds the order that belongs to a backup, in any browser.

import { api, explain, failedWith } from "../api.ts";
import { type Credentials, proveOwnership, publicKeys } from "../keys/credentials.ts";
import { t } from "../messages.ts";
import { type Order, pageOf } from "../order/order.ts";
import { BackupReader } from "../ui/backup-reader.ts";
import { element, onAction, setText, show } from "../ui/dom.ts";

export function resumePage(): void {
  const reader = new BackupReader();

  /** `find` returns null if the person must answer a question first. */
  const continueBy = (find: (credentials: Credentials) => Promise<Order | null>) => async () => {
    const credentials = await reader.credentials();
    if (!credentials) return;
    try {
      const order = await find(credentials);
      if (order) location.assign(pageOf(order));
    } catch (error) {
      const taken = failedWith(error, "username_taken");
      reader.refuse(taken ? t("resume.taken", { name: credentials.username }) : explain(error));
    }
  };

  onAction("resume", continueBy(findOrOpenOrder));
  onAction("resume-rename", continueBy(rename));
  // The offer to rename applies to one backup, so hide it when the backup changes.
  element("resume").addEventListener("input", () => show("resume-paid", false));
}

/** Looks for an existing order first, so that a buyer with a held payment does not pay again. */
async function findOrOpenOrder(credentials: Credentials): Promise<Order | null> {
  const found = await findOrder(credentials);
  if (found && (found.status !== "expired" || hasRefundToShow(found))) return found;
  const { order: held } = await api.currentOrder();
  if (!held?.canRename) {
    return (await api.createOrder(credentials.username, publicKeys(credentials))).order;
  }
  setText("resume-offer", t("resume.offer", { lost: held.username, name: credentials.username }));
  show("resume-paid", true);
  element("resume-offer").focus();
  return null;
}

/** A refund can be claimed only on its order's page. `?renew` means that the buyer has seen it. */
function hasRefundToShow({ refunds }: Order): boolean {
  return refunds.length > 0 && !new URLSearchParams(location.search).has("renew");
}

async function rename(credentials: Credentials): Promise<Order> {
  return (await api.rename(credentials.username, publicKeys(credentials))).order;
}

async function findOrder(credentials: Credentials): Promise<Order | null> {
  const { challenge } = await api.challenge(credentials.username);
  const signature = await proveOwnership(credentials, location.origin, challenge);
  try {
    return (await api.resume(credentials.username, challenge, signature)).order;
  } catch (error) {
    if (failedWith(error, "invalid_proof")) return null;
    throw error;
  }
}
