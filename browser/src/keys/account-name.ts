// The chain's grammar of account names. The server checks it again; checking here first also
// means that a password pasted into a name field never reaches a request.

export type NameFault =
  "bad_character" | "too_short" | "too_long" | "part_too_short" | "bad_start" | "bad_end";

export function nameFault(name: string): NameFault | null {
  if (/[^a-z0-9.-]/.test(name)) return "bad_character";
  if (name.length < 3) return "too_short";
  if (name.length > 16) return "too_long";
  for (const part of name.split(".")) {
    if (part.length < 3) return "part_too_short";
    if (!/^[a-z]/.test(part)) return "bad_start";
    if (part.endsWith("-")) return "bad_end";
  }
  return null;
}

/** Removes a leading `@`, and the capitals and spaces that phone keyboards add. */
export function tidyName(typed: string): string {
  return typed.trim().replace(/^@/, "").toLowerCase();
}
