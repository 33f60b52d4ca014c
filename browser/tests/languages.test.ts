import { expect, test } from "@playwright/test";
import { readBackup, readBackupFile, writeBackup } from "../src/keys/backup.ts";
import { newCredentials } from "../src/keys/credentials.ts";
import { formatAmount, type Message, t } from "../src/messages.ts";
import { catalogue, speak, TRANSLATIONS } from "./languages.ts";

const english = catalogue("en");
const LANGUAGES = ["en", ...TRANSLATIONS];

test.afterEach(() => speak("en"));

function placeholders(text: string): string[] {
  return [...new Set(text.match(/@?\{\w+\}/g))].sort();
}

/** Each text of a message, but for the form for exactly one, which may leave its count out. */
function texts(message: Message): string[] {
  if (typeof message === "string") return [message];
  return Object.entries(message).map(([form, text]) => (form === "=1" ? `${text}{count}` : text));
}

for (const language of TRANSLATIONS) {
  test(`${language} has every message, with the placeholders of the English one`, () => {
    const messages = catalogue(language);
    expect(Object.keys(messages).sort()).toEqual(Object.keys(english).sort());
    for (const [key, message] of Object.entries(messages)) {
      const original = texts(english[key as keyof typeof english]).join();
      for (const text of texts(message)) {
        expect.soft(placeholders(text), key).toEqual(placeholders(original));
        // A name or a single word may be the same in both.
        if (original.split(" ").length > 3) expect.soft(text, key).not.toBe(original);
      }
    }
  });
}

test("a count has a form for each category that the language gives to everyday numbers", () => {
  for (const language of LANGUAGES) {
    const rules = new Intl.PluralRules(language);
    for (const [key, message] of Object.entries(catalogue(language))) {
      if (typeof message === "string") {
        expect.soft(typeof english[key as keyof typeof english], key).toBe("string");
        continue;
      }
      const counts = Array.from({ length: 125 }, (_, count) => count).slice(
        "=1" in message ? 2 : 1,
      );
      const lacking = counts.filter((count) => !message[rules.select(count)]);
      expect.soft(lacking, `${language} ${key}`).toEqual([]);
    }
  }
});

test("plurals follow the language's rules", () => {
  const blocks = (...counts: number[]) => counts.map((count) => t("finality.left", { count }));
  speak("pl");
  expect(blocks(1, 2, 5, 12, 22).map((text) => text.replace("Jeszcze ", ""))).toEqual([
    "1 blok",
    "2 bloki",
    "5 bloków",
    "12 bloków",
    "22 bloki",
  ]);
  speak("es");
  expect(blocks(1, 1e6)).toEqual(["Falta 1 bloque", "Faltan 1.000.000 bloques"]);
  // Russian counts 21 as "one", and a message that fell back to English must not.
  speak("ru", english);
  expect(blocks(1, 21)).toEqual(["1 more block", "21 more blocks"]);
});

test("amounts keep every decimal, in the language's form", () => {
  const forms = LANGUAGES.map((language) => {
    speak(language);
    return ["12345.670 BLURT", "0.60 USD", "90 JPY"].map(formatAmount).join(" | ");
  });
  expect(forms).toEqual([
    "12,345.670 BLURT | 0.60 USD | 90 JPY",
    "12.345,670 BLURT | 0,60 USD | 90 JPY",
    "12.345,670 BLURT | 0,60 USD | 90 JPY",
    "12\u202f345,670 BLURT | 0,60 USD | 90 JPY",
    "12\u00a0345,670 BLURT | 0,60 USD | 90 JPY",
  ]);
  speak("de");
  expect(t("receipt.from", { amount: "1.000 HIVE", name: "abc.d1234" })).toBe(
    "1,000 HIVE von @abc.d1234",
  );
  expect(t("request.open", { message: "I sent 1.500 BLURT" })).toContain("I sent 1.500 BLURT");
});

test("a backup made in any language is read in any other, even in an old encoding", async () => {
  const backup = {
    credentials: newCredentials("na-dia.art"),
    referral: { referrer: "bob", campaign: "spring" },
  };
  const written = LANGUAGES.map((language) => {
    speak(language);
    return writeBackup(backup, "https://join.example");
  });
  expect(new Set(written).size).toBe(LANGUAGES.length);
  for (const language of LANGUAGES) {
    speak(language);
    for (const text of written) expect(readBackup(text)).toEqual(backup);
  }
  for (const text of written) {
    expect(await readBackupFile(new Blob([Buffer.from(text, "latin1")]))).toEqual(backup);
  }
});
