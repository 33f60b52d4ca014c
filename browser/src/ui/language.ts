// The language switch, and the amounts that the server has rendered.

import { formatAmount } from "../messages.ts";
import { element, onAction } from "./dom.ts";

export function applyLanguage(): void {
  for (const amount of document.querySelectorAll("[data-amount]")) {
    amount.textContent = formatAmount(amount.textContent);
  }
  // The server has stored the choice. In the history, it would undo a later one.
  if (new URLSearchParams(location.search).has("lang")) nameInAddress(null);
  for (const link of element("languages").querySelectorAll("a")) {
    // A reload keeps the rest of the address, and the step that the visitor has reached.
    onAction(link, () => {
      nameInAddress(link.lang);
      location.reload();
    });
  }
}

function nameInAddress(language: string | null): void {
  const address = new URL(location.href);
  if (language) address.searchParams.set("lang", language);
  else address.searchParams.delete("lang");
  history.replaceState(history.state, "", address);
}
