// The invitation that this tab has come with. Its code is kept for the life of the tab, so that it
// is still there after a reload, a name that was taken, or a detour through the backup's page.

import { api, explain, failedWith } from "../api.ts";
import { type Credentials, publicKeys } from "../keys/credentials.ts";
import { t } from "../messages.ts";
import type { Order } from "../order/order.ts";
import { element, onAction, setStatus, setText, show } from "./dom.ts";

const STORED_AS = "join-invitation";
const FAULTS = ["unknown", "revoked", "used_up", "expired"].map((it) => `invitation_${it}`);

/** Shows the name's form if the link's code is good, and otherwise asks for a code. */
export function enableInvitation(): void {
  const field = element<HTMLInputElement>("code");
  field.value = location.hash.slice(1) || (sessionStorage.getItem(STORED_AS) ?? "");
  addEventListener("hashchange", () => location.reload());
  onAction("code-step", async () => {
    if (await checkCode(field.value)) element("name").focus();
  });
  if (field.value) void checkCode(field.value);
  else show("code-step", true);
}

/** Whether the code is good. By default it is the one that was good before. */
export async function checkCode(code = element<HTMLInputElement>("code").value): Promise<boolean> {
  const offer = await api.checkInvitation(code).catch(explain);
  const isGood = typeof offer !== "string";
  show("code-step", !isGood);
  show("name-step", isGood);
  setStatus("code-status", "bad", isGood ? "" : offer);
  if (!isGood) return false;
  sessionStorage.setItem(STORED_AS, code);
  const { from: name, isGift, startingBalance: balance } = offer;
  setText("invitation-from", name ? t(isGift ? "invite.gift_from" : "invite.from", { name }) : "");
  setText("invitation-gives", balance ? t("invite.gives", { balance }) : "");
  return true;
}

export function redeem(credentials: Credentials): Promise<Order> {
  const code = sessionStorage.getItem(STORED_AS) ?? "";
  return api.redeem(code, credentials.username, publicKeys(credentials));
}

/** Null unless this tab has an invitation that is still good. */
export async function redeemIfInvited(credentials: Credentials): Promise<Order | null> {
  if (sessionStorage.getItem(STORED_AS) === null) return null;
  return redeem(credentials).catch((error) =>
    failedWith(error, ...FAULTS) ? null : Promise.reject(error),
  );
}
