// The few ways in which scripts touch a page. Text is only ever set as text, never as markup.

export type Tone = "neutral" | "good" | "bad";

export function element<Kind extends Element = HTMLElement>(id: string): Kind {
  const found = document.querySelector<Kind>(`#${id}`);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** Leaves unchanged text alone, so that a live update neither drops a selection nor is re-read. */
export function setText(id: string, text: string): void {
  const target = element(id);
  if (target.textContent !== text) target.textContent = text;
}

export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const created = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) created.setAttribute(name, value);
  created.append(...children);
  return created;
}

export function show(id: string, visible: boolean): void {
  element(id).hidden = !visible;
}

export function setStatus(id: string, tone: Tone, text: string): void {
  element(id).dataset.tone = tone;
  setText(id, text);
}

/** Says something to screen readers alone. */
export function announce(text: string): void {
  setText("announcer", text);
}

/**
 * Handles a button's clicks or a form's submissions, one at a time. The control is marked busy
 * rather than disabled, because disabling it would throw away the keyboard's focus. A double click
 * acts once, even if the action has ended before its second click.
 */
export function onAction(control: string | HTMLElement, action: () => unknown): void {
  const target = typeof control === "string" ? element(control) : control;
  target.addEventListener("click", (event) => {
    if (event.detail > 1 && (event.target as Element).closest("button")) event.preventDefault();
  });
  target.addEventListener(target instanceof HTMLFormElement ? "submit" : "click", async (event) => {
    const isRepeat = event.defaultPrevented || target.hasAttribute("data-busy");
    event.preventDefault();
    if (isRepeat) return;
    target.toggleAttribute("data-busy", true);
    try {
      await action();
    } finally {
      target.toggleAttribute("data-busy", false);
    }
  });
}
