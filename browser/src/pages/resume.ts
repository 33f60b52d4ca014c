// Gets from a backup to its order, in any browser.

import { api, explain, failedWith } from "../api.ts";
import { type Credentials, proveOwnership, publicKeys } from "../keys/credentials.ts";
import { t } from "../messages.ts";
import { type Order, pageOf } from "../order/order.ts";
import { BackupReader } from "../ui/backup-reader.ts";
import { onAction } from "../ui/dom.ts";

export function resumePage(): void {
  const reader = new BackupReader();
  onAction("resume", async () => {
    const credentials = await reader.credentials();
    if (!credentials) return;
    try {
      location.assign(pageOf(await findOrOpenOrder(credentials)));
    } catch (error) {
      const taken = failedWith(error, "username_taken");
      reader.refuse(taken ? t("resume.taken", { name: credentials.username }) : explain(error));
    }
  });
}

/** Looks first, so that someone whose payment is being held is not asked to pay again. */
async function findOrOpenOrder(credentials: Credentials): Promise<Order> {
  const found = await findOrder(credentials);
  if (found && found.status !== "expired") return found;
  return (await api.createOrder(credentials.username, publicKeys(credentials))).order;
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
