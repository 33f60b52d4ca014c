// The form that removes the service's posting delegation. It says that the delegation is gone only
// when the server has seen that in a final block.

import { api, explain, failedWith } from "../api.ts";
import type { Credentials } from "../keys/credentials.ts";
import { signRemoval } from "../keys/removal.ts";
import { t } from "../messages.ts";
import { BackupReader } from "./backup-reader.ts";
import { element, onAction, setText, show } from "./dom.ts";

const POLL_MS = 2000;
/** The transaction expires after a minute, so this many polls without it mean that it is lost. */
const POLLS_UNTIL_LOST = 40;

/** `account` is given on an order's page. Elsewhere, the backup names it. */
export function enableRemoval(account?: string): void {
  const reader = new BackupReader();

  async function follow(name: string): Promise<void> {
    showProgress(t("delegation.removing"));
    for (let misses = 0; misses < POLLS_UNTIL_LOST; ) {
      const status = await statusOf(name);
      if (status === "removed") return showProgress(t("delegation.removed", { name }));
      if (status !== "removing") misses += 1;
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
    showProgress("");
    reader.refuse(t("delegation.unconfirmed"));
  }

  onAction("delegation", async () => {
    const backup = await reader.backup();
    if (!backup) return;
    const name = backup.credentials.username;
    if (account && name !== account)
      return reader.refuse(t("refund.other_keys", { name: account }));
    const refusal = await remove(backup.credentials).catch((error) => describe(error, name));
    if (refusal) return reader.refuse(refusal);
    const following = follow(name);
    // The pressed button is gone, so the keyboard's focus moves to what has taken its place.
    element("delegation-status").focus();
    await following;
  });

  if (!account) return;
  void statusOf(account).then((status) => {
    if (status === "removed") showProgress(t("delegation.removed", { name: account }));
    else if (status === "removing") void follow(account);
  });
}

/** Returns why it cannot be removed now, if it cannot. */
async function remove(credentials: Credentials): Promise<string | null> {
  const name = credentials.username;
  const delegation = await api.delegation(name);
  const { status } = delegation;
  if (status === "waiting" || status === "no_account") return t(`delegation.${status}`, { name });
  if (status === "active") {
    await api.removeDelegation(await signRemoval(credentials, delegation.removal));
  }
  return null;
}

function describe(error: unknown, name: string): string {
  if (failedWith(error, "invalid_proof")) return t("delegation.other_keys", { name });
  if (failedWith(error, "referral_pending")) return t("delegation.waiting", { name });
  return failedWith(error, "no_funds") ? t("delegation.no_funds", { name }) : explain(error);
}

function statusOf(name: string) {
  return api.delegation(name).then(
    ({ status }) => status,
    () => null,
  );
}

/** Puts `text` in place of the form. Without a text, the form is back. */
function showProgress(text: string): void {
  setText("delegation-status", text);
  show("delegation", text === "");
}
