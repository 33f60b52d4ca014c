import { readFileSync } from "node:fs";
import { expect, test } from "@playwright/test";
import { nameFault } from "../src/keys/account-name.ts";
import { privateKey, publicKeys, ROLES } from "../src/keys/credentials.ts";

function recording(file: string) {
  const text = readFileSync(new URL(`../../../shared/chain/${file}`, import.meta.url), "utf8");
  const lines = text.trim().split("\n");
  return lines.map((line) => JSON.parse(line));
}

test("keys are derived as a node derives them", () => {
  for (const { name, password, keys } of recording("keys.jsonl")) {
    const credentials = { username: name, password };
    for (const role of ROLES) {
      expect(privateKey(credentials, role)).toBe(keys[role].wif);
      expect(publicKeys(credentials)[role]).toBe(keys[role].public_key);
    }
  }
});

test("names get a node's verdict", () => {
  for (const { name, valid } of recording("names.jsonl")) {
    expect(nameFault(name) === null, name).toBe(valid);
  }
});
