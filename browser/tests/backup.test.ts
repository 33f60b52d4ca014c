import { expect, test } from "@playwright/test";
import { readBackup, readBackupFile, writeBackup } from "../src/keys/backup.ts";
import { newCredentials, privateKey } from "../src/keys/credentials.ts";

const credentials = newCredentials("na-dia.art");
const backup = writeBackup({ credentials }, "https://join.example");

const quoted = (text: string, mark: string) => text.replace(/.{1,38}/g, `${mark}$&\n`);

const journeys = {
  "as written": backup,
  "with Windows line ends": backup.replaceAll("\n", "\r\n"),
  "behind a byte-order mark": `\ufeff${backup}`,
  "with stray white space": `\n \t${backup.replaceAll("\n", " \u00a0\n  ")}\n\n`,
  "on one line": backup.replaceAll("\n", ""),
  "with its keys wrapped": backup.replace(/\w{30}/g, "$&\n"),
  "with invisible breaks in its keys": backup.replace(/\w{20}/g, "$&\u200b"),
  "quoted in a mail": `From: nadia@example.org\n${backup.replace(/^/gm, "> ")}`,
  "quoted at 40 columns": quoted(backup, "> "),
  "quoted twice, with initials": quoted(quoted(backup, "NA> "), "> "),
  "quoted in HTML": quoted(backup, "&gt; ").replaceAll("\n", "<br>"),
  "as a comment": quoted(backup, "// "),
  "with a mail's soft breaks": backup.replace(/.{13}/g, "$&=\r\n"),
  "as a JSON string": JSON.stringify(quoted(backup, "")),
  "with its name capitalised": backup.replace("@na-dia", "@Na-Dia"),
  "with its name ending a sentence": backup.replace("@na-dia.art", "@na-dia.art.Keep it."),
  "with its name wrapped": backup.replace("@na-dia", "@na-\n> dia"),
  "without the @": backup.replace("@", ""),
  "inside a long note": `${"Ask @bob about the milk.\n".repeat(9000)}${backup}More notes.`,
};
for (const [journey, text] of Object.entries(journeys)) {
  test(`a backup is read back ${journey}`, () => {
    expect(readBackup(text)).toEqual({ credentials });
  });
}

test("of several backups in one note, the wanted one is read, or else the last", () => {
  const second = {
    credentials: newCredentials("nadia"),
    referral: { referrer: "bob", campaign: null },
  };
  const note = backup + writeBackup(second, "https://join.example");
  expect(readBackup(note)).toEqual(second);
  expect(readBackup(note, credentials.password)).toEqual({ credentials });
});

test("a backup file is read in each encoding that editors save", async () => {
  const utf16 = () => Buffer.from(`\ufeff${backup}`, "utf16le");
  for (const bytes of [Buffer.from(`\ufeff${backup}`), utf16(), utf16().swap16()]) {
    expect(await readBackupFile(new Blob([bytes]))).toEqual({ credentials });
  }
});

test("a backup that would not log in is called damaged", () => {
  const damaged = [
    backup.replace("@na-dia.art", "@nadia.art"),
    backup.replace(credentials.password, newCredentials("nadia").password),
    backup.slice(0, backup.indexOf(privateKey(credentials, "memo")) + 50),
    credentials.password,
  ];
  for (const text of damaged) expect(readBackup(text)).toEqual({ fault: "damaged" });
});

test("what is no backup is refused with the reason", async () => {
  expect(readBackup(" \n")).toEqual({ fault: "empty" });
  expect(readBackup("milk, eggs")).toEqual({ fault: "not_a_backup" });
  expect(readBackup(backup.repeat(2000))).toEqual({ fault: "too_large" });
  expect(await readBackupFile(new Blob([]))).toEqual({ fault: "not_a_backup" });
  expect(await readBackupFile(new Blob([new Uint8Array(2e6)]))).toEqual({ fault: "too_large" });
});
