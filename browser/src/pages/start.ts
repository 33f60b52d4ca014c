// Name, keys and proof of the backup. They share one page because the keys exist only in its
// memory; the browser's history holds just the step and the name. A paid order whose name was taken
// goes through the same steps for its second name.

import { api, explain, failedWith } from "../api.ts";
import { type Credentials, newCredentials, publicKeys } from "../keys/credentials.ts";
import { pageOf } from "../order/order.ts";
import { BackupReader } from "../ui/backup-reader.ts";
import { enableBackupButtons, offerBackup } from "../ui/backup-saver.ts";
import { element, onAction, show } from "../ui/dom.ts";
import { NameField } from "../ui/name-field.ts";
import { greetReturningVisitor } from "../ui/returning.ts";

type Step = "name" | "keys" | "proof";

export const startPage = () => guide(api.createOrder);
export const renamePage = () => guide(api.rename);

/** `submit` is given the name and its public keys, once the backup is proved. */
function guide(submit: typeof api.createOrder): void {
  const nameField = new NameField();
  const reader = new BackupReader();
  // Coming back to a name must bring back its keys, or a backup already saved would be useless.
  const made = new Map<string, Credentials>();

  function enter(step: Step, username: string): void {
    const credentials = made.get(username);
    const shown = credentials ? step : "name";
    if (credentials && shown === "keys") offerBackup(credentials);
    if (credentials && shown === "proof") reader.expect(credentials);
    showStep(shown);
  }

  function advance(step: Step, username: string): void {
    history.pushState({ step, username }, "");
    enter(step, username);
  }

  if (document.querySelector("#returning")) {
    greetReturningVisitor();
  } else if (history.state && history.state.step !== "name") {
    nameField.name = history.state.username;
    show("reloaded", true);
  }
  history.replaceState(null, "");
  addEventListener("popstate", ({ state }) => enter(state?.step ?? "name", state?.username ?? ""));

  onAction("name-step", async () => {
    if (!(await nameField.check())) return nameField.focus();
    const { name } = nameField;
    if (!made.has(name)) made.set(name, newCredentials(name));
    show("reloaded", false);
    advance("keys", name);
  });

  enableBackupButtons();
  onAction("keys-next", () => advance("proof", history.state.username));
  onAction("keys-back", () => history.back());
  onAction("proof-back", () => history.back());

  onAction("proof-step", async () => {
    const credentials = await reader.credentials();
    if (!credentials) return;
    try {
      const { order } = await submit(credentials.username, publicKeys(credentials));
      history.replaceState(null, "");
      location.assign(pageOf(order));
    } catch (error) {
      if (failedWith(error, "username_taken", "username_reserved")) {
        advance("name", credentials.username);
        nameField.refuse(explain(error));
      } else if (failedWith(error, "not_renamable")) {
        // An earlier request succeeded, or the operator changed the order. Its page shows which.
        location.assign("/account-creation");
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
