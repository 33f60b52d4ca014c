// Name, keys and proof of the backup. They share one page because the keys exist only in its
// memory; the browser's history holds just the step and the name. A paid order whose name was taken
// goes through the same steps for its second name.

import { api, apiOf, explain, failedWith, type Referral } from "../api.ts";
import type { Backup } from "../keys/backup.ts";
import { type Credentials, newCredentials, publicKeys } from "../keys/credentials.ts";
import { t } from "../messages.ts";
import { embeddedOrder, type Order, pageOf } from "../order/order.ts";
import { BackupReader } from "../ui/backup-reader.ts";
import { enableBackupButtons, offerBackup } from "../ui/backup-saver.ts";
import { element, onAction, setText, show } from "../ui/dom.ts";
import { checkCode, enableInvitation, redeem } from "../ui/invitation.ts";
import { NameField } from "../ui/name-field.ts";
import { greetReturningVisitor } from "../ui/returning.ts";

type Step = "name" | "keys" | "proof";

/** What differs between a first name, an invited one and a second. */
interface Purpose {
  referral?: Referral;
  /** Runs before the keys are shown, and returns whether they should be. */
  prepare(credentials: Credentials): Promise<boolean>;
  /** Runs once the backup is proved. */
  submit(backup: Backup): Promise<Order>;
}

export function startPage(): void {
  const { referral } = element("welcome").dataset;
  void checkSales();
  guide({
    referral: referral ? JSON.parse(referral) : undefined,
    prepare: checkSales,
    submit: ({ credentials, referral }) =>
      api.createOrder(credentials.username, publicKeys(credentials), referral),
  });
}

export function invitePage(): void {
  enableInvitation();
  guide({ prepare: () => checkCode(), submit: ({ credentials }) => redeem(credentials) });
}

export function renamePage(): void {
  const order = embeddedOrder(element("welcome"));
  const { addBackup, rename } = apiOf(order);
  guide({
    // The server learns of the new backup first, so that it finds the paid order from any browser.
    prepare: (it) => addBackup(it.username, publicKeys(it)).then(() => true),
    submit: ({ credentials }) => rename(credentials.username, publicKeys(credentials)),
  });
}

/** Shows a notice unless some rail takes payments. If the request fails, the next step says so. */
async function checkSales(): Promise<boolean> {
  const offers = await api.offers().then(Object.values, () => null);
  const isOpen = offers?.some(({ available }) => available) ?? true;
  const isPaused = offers?.some(({ paused }) => paused);
  setText("sales-closed", isOpen ? "" : t(isPaused ? "sales.paused" : "sales.closed"));
  return isOpen;
}

function guide({ referral, prepare, submit }: Purpose): void {
  const nameField = new NameField();
  const reader = new BackupReader();
  // Coming back to a name must bring back its keys, or a backup already saved would be useless.
  const made = new Map<string, Credentials>();

  function enter(step: Step, username: string): void {
    const credentials = made.get(username);
    const shown = credentials ? step : "name";
    if (credentials && shown === "keys") offerBackup({ credentials, referral });
    if (credentials && shown === "proof") reader.expect(credentials);
    showStep(shown);
  }

  function advance(step: Step, username: string): void {
    history.pushState({ step, username }, "");
    enter(step, username);
  }

  if (document.querySelector("#returning")) {
    greetReturningVisitor(nameField);
  } else if (history.state && history.state.step !== "name") {
    nameField.name = history.state.username;
    show("reloaded", true);
  }
  history.replaceState(null, "");
  addEventListener("popstate", ({ state }) => enter(state?.step ?? "name", state?.username ?? ""));

  onAction("name-step", async () => {
    if (!(await nameField.check())) return nameField.focus();
    const { name } = nameField;
    const credentials = made.get(name) ?? newCredentials(name);
    made.set(name, credentials);
    try {
      if (!(await prepare(credentials))) return nameField.refuse(t("sales.wait", { name }));
    } catch (error) {
      return nameField.refuse(explain(error));
    }
    show("reloaded", false);
    advance("keys", name);
  });

  enableBackupButtons();
  onAction("keys-next", () => advance("proof", history.state.username));
  onAction("keys-back", () => history.back());
  onAction("proof-back", () => history.back());

  onAction("proof-step", async () => {
    const backup = await reader.backup();
    if (!backup) return;
    try {
      const order = await submit(backup);
      history.replaceState(null, "");
      location.assign(pageOf(order));
    } catch (error) {
      if (failedWith(error, "username_taken", "username_reserved", "username_not_allowed")) {
        advance("name", backup.credentials.username);
        nameField.refuse(explain(error));
      } else if (failedWith(error, "not_renamable")) {
        // An earlier request succeeded, or the operator changed the order. The server leads to it.
        location.reload();
      } else {
        reader.refuse(explain(error));
      }
    }
  });
}

function showStep(step: Step): void {
  show("welcome", step === "name");
  show("keys-step", step === "keys");
  show("proof-step", step === "proof");
  const [name, keys] = element("steps").children;
  name?.setAttribute("aria-current", step === "name" ? "step" : "false");
  keys?.setAttribute("aria-current", step === "name" ? "false" : "step");
  scrollTo(0, 0);
  element(step === "name" ? "name" : `${step}-title`).focus();
}
