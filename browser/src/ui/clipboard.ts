import { t } from "../messages.ts";
import { announce, element } from "./dom.ts";

const CONFIRMATION_MS = 2000;

/** Copies an element's `data-value` or text. If that fails, selects it and returns false. */
export async function copy(source: HTMLElement): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(source.dataset.value ?? source.textContent);
    return true;
  } catch {
    source.closest("details")?.toggleAttribute("open", true);
    getSelection()?.selectAllChildren(source);
    return false;
  }
}

/** Wires each `<button data-copy="id">` to the element that it names. */
export function enableCopyButtons(): void {
  for (const button of document.querySelectorAll<HTMLElement>("[data-copy]")) {
    const caption = button.lastElementChild as HTMLElement;
    button.addEventListener("click", async () => {
      const copied = await copy(element(button.dataset.copy as string));
      announce(t(copied ? "copy.done" : "copy.refused"));
      caption.textContent = t(copied ? "copy.done" : "copy.selected");
      setTimeout(() => {
        caption.textContent = t("copy.action");
        announce("");
      }, CONFIRMATION_MS);
    });
  }
}
