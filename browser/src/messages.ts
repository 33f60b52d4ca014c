// The page's language. The server sends its messages in a script that runs before this one, and
// `Intl` gives its plural rules and number forms. A key that English lacks is a type error.

import type english from "../../crates/join/templates/funnel/messages.json";

export type MessageKey = keyof typeof english;
export type Values = Record<string, string | number>;

/** A text, or its forms by `count`. The form `=1` is for exactly one, in any language. */
export type Message =
  string | ({ other: string } & Partial<Record<Intl.LDMLPluralRule | "=1", string>>);

declare global {
  var funnelLanguage: { tag: string; messages: Record<MessageKey, Message> };
}

/** An amount as the server and wallets write it: `300.000 BLURT`. */
const AMOUNT = /\b(\d+(?:\.(\d+))?)(?= [A-Z]{3,5}\b)/g;

/** Numbers and amounts among `values` are written in the language's form. */
export function t(key: MessageKey, values: Values = {}): string {
  const { tag, messages } = funnelLanguage;
  return formOf(messages[key], Number(values.count)).replace(/\{(\w+)\}/g, (placeholder, name) => {
    const value = values[name] ?? placeholder;
    if (typeof value === "number") return value.toLocaleString(tag);
    // A buyer's own words are quoted as they are.
    return name === "message" ? value : formatAmount(value);
  });
}

function formOf(message: Message, count: number): string {
  if (typeof message === "string") return message;
  const exact = count === 1 ? message["=1"] : undefined;
  return exact ?? message[new Intl.PluralRules(funnelLanguage.tag).select(count)] ?? message.other;
}

/**
 * Writes the amount in `text` as the language does, with the same decimals. Use it once, and never
 * on an amount that is to be copied into a wallet.
 */
export function formatAmount(text: string): string {
  return text.replace(AMOUNT, (_, figure: string, decimals = "") =>
    Number(figure).toLocaleString(funnelLanguage.tag, { minimumFractionDigits: decimals.length }),
  );
}

/** A wait that is only an estimate, rounded up so that it is never zero. */
export function roughly(seconds: number): string {
  return seconds < 90
    ? t("time.seconds", { count: Math.max(1, Math.ceil(seconds)) })
    : t("time.minutes", { count: Math.ceil(seconds / 60) });
}
