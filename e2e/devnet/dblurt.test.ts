// An independent client, unchanged, uses the devnet as it would a Blurt node.

import { Client, PrivateKey } from "@beblurt/dblurt";
import { test as base, expect } from "@playwright/test";
import { Chain, devnetKey } from "../support/chain.ts";
import { Gangway } from "../support/gangway.ts";

const test = base.extend<{ devnet: Gangway; chain: Chain }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from here.
  devnet: ({}, use, info) => Gangway.lend("devnet", use, info),
  chain: async ({ devnet }, use) => use(await Chain.connect(devnet.nodeUrl)),
});

const gift = { from: "alice", to: "bob", amount: "12.345 BLURT", memo: "für dich ☕" };

test("a transfer becomes final under the client's own id, and costs the fee", async ({ chain }) => {
  const { id } = await chain.pay("alice", gift);

  const transaction = await chain.finalTransaction((_, candidate) => candidate === id);
  expect(transaction.operations).toEqual([["transfer", gift]]);
  expect(await chain.balance("bob")).toBe(1e9 + 12_345);
  expect(await chain.balance("alice")).toBe(1e9 - 12_345 - (await chain.feeOf(transaction)));
});

test("an account is created, and its posting delegate signs for it", async ({ chain }) => {
  const { broadcast } = chain.client;
  const key = PrivateKey.fromSeed("carol").createPublic("BLT").toString();
  const authority = (...delegates: [string, number][]) => ({
    weight_threshold: 1,
    account_auths: delegates,
    key_auths: [[key, 1]] as [string, number][],
  });
  const carol = { owner: authority(), active: authority(), posting: authority(["bob", 1]) };
  const terms = { fee: "100.000 BLURT", creator: "alice", json_metadata: "", memo_key: key };
  await broadcast.accountCreate(
    { ...terms, ...carol, new_account_name: "carol" },
    devnetKey("alice", "active"),
  );
  await chain.pay("alice", { to: "carol", amount: "1.000 BLURT", memo: "" });

  const { id } = await broadcast.nexusAddReferrer("carol", "bob", "x", devnetKey("bob", "posting"));

  const referral = await chain.finalTransaction((_, candidate) => candidate === id);
  expect(await chain.account("carol")).toMatchObject(carol);
  expect(await chain.balance("carol")).toBe(1000 - (await chain.feeOf(referral)));
  expect(await chain.balance("bob")).toBe(1e9);
});

test("refusals reach the client as a node's errors", async ({ chain, devnet }) => {
  const { broadcast } = chain.client;
  const active = devnetKey("alice", "active");
  const signedForMainnet = new Client(devnet.nodeUrl).broadcast;

  await expect(broadcast.transfer(gift, devnetKey("alice", "posting"))).rejects.toThrow(
    /missing active authority/i,
  );
  await expect(signedForMainnet.transfer(gift, active)).rejects.toThrow(
    /missing active authority/i,
  );
  await expect(
    broadcast.transfer({ ...gift, amount: "1000000.000 BLURT" }, active),
  ).rejects.toThrow(/sufficient funds/i);
  expect(await chain.balance("bob")).toBe(1e9);

  const signed = broadcast.sign(await broadcast.prepareTransaction([["transfer", gift]]), active);
  await broadcast.send(signed);
  await expect(broadcast.send(signed)).rejects.toThrow(/duplicate/i);
  expect(await chain.balance("bob")).toBe(1e9 + 12_345);
});

test("final blocks outlive a kill", async ({ chain, devnet }) => {
  const { id } = await chain.pay("alice", gift);
  const before = await chain.finalTransaction((_, candidate) => candidate === id);

  await devnet.kill();
  await devnet.start();

  expect(await chain.finalTransaction((_, candidate) => candidate === id)).toEqual(before);
  expect(await chain.balance("bob")).toBe(1e9 + 12_345);
});
