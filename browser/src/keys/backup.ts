// The backup: plain text that a person can read, and that is read back after a trip through
// editors, mail and chat apps.
//
// Reading ignores labels and layout, so a backup outlives any change of wording or language. It
// looks for a password and an `@name` that derive the four keys found in the same text, which
// also proves that not one character of them was lost.

import { t } from "../messages.ts";
import { nameFault } from "./account-name.ts";
import { type Credentials, privateKey, ROLES } from "./credentials.ts";

export type BackupFault = "empty" | "too_large" | "unreadable" | "not_a_backup" | "damaged";
export type ParsedBackup = { credentials: Credentials } | { fault: BackupFault };

const MAX_BYTES = 16 * 1024;
const PASSWORD = /(?=(P5[HJK][1-9A-HJ-NP-Za-km-z]{49}))/g;
const NAME = /@([a-z0-9.-]{3,16})/g;
const INVISIBLE = /\p{Cf}/gu;

export function backupFileName({ username }: Credentials): string {
  return `blurt-${username}-keys.txt`;
}

export function writeBackup(credentials: Credentials, origin: string): string {
  const paragraphs = [
    t("backup.title"),
    t("backup.warning"),
    `${t("backup.account")}: @${credentials.username}`,
    `${t("backup.password")}:\n${credentials.password}`,
    ...ROLES.map((role) => `${t(`backup.${role}`)}:\n${privateKey(credentials, role)}`),
    t("backup.unfinished", { address: `${origin}/resume` }),
  ];
  return `${paragraphs.join("\n\n")}\n`;
}

export function readBackup(text: string): ParsedBackup {
  if (text.length > MAX_BYTES) return { fault: "too_large" };
  const visible = text.replace(INVISIBLE, "");
  const unwrapped = visible.replace(/\s/g, "");
  if (unwrapped === "") return { fault: "empty" };

  const passwords = captures(unwrapped, PASSWORD);
  if (passwords.length === 0) return { fault: "not_a_backup" };
  const names = captures(visible, NAME).filter((name) => nameFault(name) === null);
  const credentials = names
    .flatMap((username) => passwords.map((password) => ({ username, password })))
    .find((candidate) => ROLES.every((role) => unwrapped.includes(privateKey(candidate, role))));
  return credentials ? { credentials } : { fault: "damaged" };
}

export async function readBackupFile(file: Blob): Promise<ParsedBackup> {
  if (file.size > MAX_BYTES) return { fault: "too_large" };
  const buffer = await file.arrayBuffer().catch(() => null);
  if (!buffer) return { fault: "unreadable" };
  const bytes = new Uint8Array(buffer);
  const reading = readBackup(new TextDecoder(encodingOf(bytes)).decode(bytes));
  return "fault" in reading && reading.fault === "empty" ? { fault: "not_a_backup" } : reading;
}

/** Windows editors save "Unicode" as UTF-16, behind a byte-order mark. */
function encodingOf([first, second]: Uint8Array): string {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  if (first === 0xfe && second === 0xff) return "utf-16be";
  return "utf-8";
}

function captures(text: string, pattern: RegExp): string[] {
  return [...new Set([...text.matchAll(pattern)].flatMap((match) => match.slice(1)))];
}
