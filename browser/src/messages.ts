// The catalogue that the server's templates read too. A key that it lacks is a type error.

import catalogue from "../../crates/join/templates/funnel/messages.json" with { type: "json" };

export type MessageKey = keyof typeof catalogue;
export type Values = Record<string, string | number>;

export function t(key: MessageKey, values: Values = {}): string {
  return catalogue[key].replace(/\{(\w+)\}/g, (placeholder, name) =>
    String(values[name] ?? placeholder),
  );
}

export function blockNumber(block: number): string {
  return block.toLocaleString(t("site.language"));
}

/** A wait that is only an estimate, rounded up so that it is never zero. */
export function roughly(seconds: number): string {
  return seconds < 90
    ? t("time.seconds", { count: Math.max(1, Math.ceil(seconds)) })
    : t("time.minutes", { count: Math.ceil(seconds / 60) });
}
