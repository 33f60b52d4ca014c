// The backup: plain text that a person can read, and that is read back after a trip through
// editors, mail and chat apps.
//
// Reading ignores labels and layout, so a backup outlives any change of wording or language. It
// looks for a password and a name that derive the four keys found in the same text, which also
// proves that not one character of them was lost.

import type { Referral } from "../api.ts";
import { type MessageKey, t } from "../messages.ts";
import { nameFault } from "./account-name.ts";
import { type Credentials, privateKey, ROLES } from "./credentials.ts";

export interface Backup {
  credentials: Credentials;
  /** It travels in the backup, because a cookie does not reach another browser. */
  referral?: Referral;
}

export type BackupFault = "empty" | "too_large" | "unreadable" | "not_a_backup" | "damaged";
export type ParsedBackup = Backup | { fault: BackupFault };

const MAX_BYTES = 1024 * 1024;
/** How many characters from its password a backup's name and referral are looked for. */
const REACH = 2000;

const KEY = /(?=(5[HJK][1-9A-HJ-NP-Za-km-z]{49}))/g;
/** A password, with any marks between its characters. */
const PASSWORD = /(?=(P[\W_]*5[\W_]*[HJK](?:[\W_]*[1-9A-HJ-NP-Za-km-z]){49}))/g;
const REFERRAL = /\((r=[\w.%&=+*-]+)\)/;
const INVISIBLE = /\p{Cf}/gu;
/** Line ends as HTML and JSON write them. */
const WRITTEN_BREAK = /<\/?(?:br|p|div)\b[^<>]{0,200}>|\\[nr]/gi;
/** What quoting puts before a line: `> `, `AB> `, `| `, `// `, `# ` or `* `. */
const QUOTE = /^(?:[ \t]|\w{0,4}(?:>|&gt;)|&nbsp;|[|/#]|\* )+/gm;

export function backupFileName({ username }: Credentials): string {
  return `blurt-${username}-keys.txt`;
}

export function writeBackup({ credentials, referral }: Backup, origin: string): string {
  const label = (key: MessageKey) => t("backup.label", { label: t(key) });
  const paragraphs = [
    t("backup.title"),
    t("backup.warning"),
    `${label("backup.account")} @${credentials.username}`,
    `${label("backup.password")}\n${credentials.password}`,
    ...ROLES.map((role) => `${label(`backup.${role}`)}\n${privateKey(credentials, role)}`),
    ...(referral ? [`${label("backup.referral")} (${writeReferral(referral)})`] : []),
    t("backup.unfinished", { address: `${origin}/resume` }),
    t("backup.delegation", { address: `${origin}/delegation` }),
  ];
  return `${paragraphs.join("\n\n")}\n`;
}

/** Of several backups in one text, this gives the one with the password `wanted`, or else the last. */
export function readBackup(text: string, wanted?: string): ParsedBackup {
  if (text.length > MAX_BYTES) return { fault: "too_large" };
  const visible = text.normalize("NFKC").replace(INVISIBLE, "");
  if (visible.trim() === "") return { fault: "empty" };
  const plain = visible.replace(WRITTEN_BREAK, "\n").replace(QUOTE, "");
  const keys = new Set(captures(bare(plain), KEY));

  const places = new Map<string, number>();
  for (const { 1: found = "", index } of plain.matchAll(PASSWORD)) places.set(bare(found), index);
  const passwords = [...places.keys()].reverse();
  const starts = [...places.values()].sort((one, other) => one - other);
  if (wanted && places.has(wanted)) passwords.unshift(wanted);
  for (const password of passwords) {
    const place = places.get(password) as number;
    const credentials = namesIn(plain.slice(Math.max(0, place - REACH), place + REACH))
      .map((username) => ({ username, password }))
      .find((candidate) => ROLES.every((role) => keys.has(privateKey(candidate, role))));
    if (!credentials) continue;
    const next = starts.find((start) => start > place) ?? Number.POSITIVE_INFINITY;
    const referral = readReferral(plain.slice(place, Math.min(next, place + REACH)));
    return referral ? { credentials, referral } : { credentials };
  }
  return { fault: passwords.length > 0 ? "damaged" : "not_a_backup" };
}

/** Each name that the text may mean. Wrapping can split a name, or join it to the next word. */
function namesIn(text: string): string[] {
  const lower = text.toLowerCase();
  const runs = captures(lower.replace(/=?\s+/g, ""), /@([a-z0-9.-]{3,16})/g);
  const beginnings = runs.flatMap((run) => [...run].map((_, last) => run.slice(0, last + 1)));
  const words = captures(lower, /([a-z][a-z0-9.-]{1,14}[a-z0-9])/g);
  return [...new Set([...beginnings, ...words])].filter((name) => nameFault(name) === null);
}

function bare(text: string): string {
  return text.replace(/[\W_]/g, "");
}

function writeReferral({ referrer, campaign }: Referral): string {
  return String(new URLSearchParams(campaign ? { r: referrer, cid: campaign } : { r: referrer }));
}

function readReferral(text: string): Referral | undefined {
  const [, query] = text.replace(/\s/g, "").replaceAll("&amp;", "&").match(REFERRAL) ?? [];
  const link = new URLSearchParams(query);
  const referrer = link.get("r");
  return referrer ? { referrer, campaign: link.get("cid") } : undefined;
}

export async function readBackupFile(file: Blob, wanted?: string): Promise<ParsedBackup> {
  if (file.size > MAX_BYTES) return { fault: "too_large" };
  const buffer = await file.arrayBuffer().catch(() => null);
  if (!buffer) return { fault: "unreadable" };
  const bytes = new Uint8Array(buffer);
  const reading = readBackup(new TextDecoder(encodingOf(bytes)).decode(bytes), wanted);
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
