// Finds the order that belongs to a backup, in any browser.

import { api, apiOf, explain, failedWith } from "../api.ts";
import type { Backup } from "../keys/backup.ts";
import { type Credentials, publicKeys } from "../keys/credentials.ts";
import { makeProof } from "../keys/proof.ts";
import { t } from "../messages.ts";
import { type Order, pageOf } from "../order/order.ts";
import { BackupReader } from "../ui/backup-reader.ts";
import { element, onAction, setText, show } from "../ui/dom.ts";
import { redeemIfInvited } from "../ui/invitation.ts";

export function resumePage(): void {
  const reader = new BackupReader();
  let renamable: Order;

  /** `find` returns null if the person must answer a question first. */
  const continueBy = (find: (backup: Backup) => Promise<Order | null>) => async () => {
    const backup = await reader.backup();
    if (!backup) return;
    try {
      const order = await find(backup);
      if (order) location.assign(pageOf(order));
    } catch (error) {
      const [taken, name] = [failedWith(error, "username_taken"), backup.credentials.username];
      reader.refuse(taken ? t("resume.taken", { name }) : explain(error));
    }
  };

  /** Looks for an existing order first, so that a buyer who has paid is not asked to pay again. */
  async function findOrOpenOrder({ credentials, referral }: Backup): Promise<Order | null> {
    const { username: name } = credentials;
    const found = await findOrder(credentials);
    const invited = found ? null : await redeemIfInvited(credentials);
    if (invited) return invited;
    if (!found) return api.createOrder(name, publicKeys(credentials), referral);
    if (!found.canRename || found.username === name) return found;
    renamable = found;
    setText("resume-offer", t("resume.offer", { lost: found.username, name }));
    element<HTMLAnchorElement>("resume-order").href = pageOf(found);
    show("resume-paid", true);
    element("resume-offer").focus();
    return null;
  }

  const rename = ({ credentials }: Backup) =>
    apiOf(renamable).rename(credentials.username, publicKeys(credentials));

  onAction("resume", continueBy(findOrOpenOrder));
  onAction("resume-rename", continueBy(rename));
  // The offer to rename applies to one backup, so hide it when the backup changes.
  element("resume").addEventListener("input", () => show("resume-paid", false));
}

async function findOrder(credentials: Credentials): Promise<Order | null> {
  const wanted = new URLSearchParams(location.search).get("order");
  try {
    return await api.resume(await makeProof(credentials), wanted);
  } catch (error) {
    if (failedWith(error, "invalid_proof")) return null;
    throw error;
  }
}
