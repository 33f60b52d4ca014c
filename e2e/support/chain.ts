// The devnet as an outsider sees it: through `@beblurt/dblurt`, which shares no code with Gangway.

import { createHash } from "node:crypto";
import { Client, PrivateKey, type SignedTransaction } from "@beblurt/dblurt";
import { expect } from "@playwright/test";

export class Chain {
  private constructor(readonly client: Client) {}

  static async connect(nodeUrl: string): Promise<Chain> {
    const config = await new Client(nodeUrl).condenser.getConfig();
    return new Chain(new Client(nodeUrl, { chainId: String(config.BLURT_CHAIN_ID) }));
  }

  async account(name: string) {
    const [account] = await this.client.condenser.getAccounts([name]);
    return account;
  }

  /** In thousandths of a BLURT. */
  async balance(name: string): Promise<number> {
    return units((await this.account(name))?.balance);
  }

  /** Pays from one of the accounts that the devnet starts with. */
  pay(from: "alice" | "bob", transfer: { to: string; amount: string; memo: string }) {
    return this.client.broadcast.transfer({ from, ...transfer }, devnetKey(from, "active"));
  }

  /** Moves money into the savings of `to`. The library cannot sign that, so the node packs it. */
  async save(from: string, transfer: { to: string; amount: string; memo: string }): Promise<void> {
    const head = await this.client.condenser.getDynamicGlobalProperties();
    const transaction = {
      ref_block_num: head.head_block_number & 0xffff,
      ref_block_prefix: Buffer.from(head.head_block_id, "hex").readUInt32LE(4),
      expiration: new Date(Date.parse(`${head.time}Z`) + 600_000).toISOString().slice(0, 19),
      operations: [["transfer_to_savings", { from, ...transfer }]],
      extensions: [],
      signatures: [],
    };
    const hex = await this.client.call("condenser_api", "get_transaction_hex", [transaction]);
    // The last byte counts the signatures, and is not signed.
    const packed = Buffer.from(hex, "hex").subarray(0, -1);
    const digest = createHash("sha256").update(this.client.chainId).update(packed).digest();
    const signatures = [devnetKey(from, "active").sign(digest).toString()];
    await this.client.call("condenser_api", "broadcast_transaction", [
      { ...transaction, signatures },
    ]);
  }

  /** Has bob register `name`, with his own key. */
  async takeName(name: string): Promise<void> {
    const key = devnetKey("bob", "active");
    const memo_key = key.createPublic("BLT").toString();
    const bob = { weight_threshold: 1, account_auths: [], key_auths: [[memo_key, 1]] };
    const { account_creation_fee: fee } = await this.client.condenser.getChainProperties();
    const keys = { owner: bob, active: bob, posting: bob, memo_key };
    const creation = { fee, creator: "bob", new_account_name: name, ...keys, json_metadata: "" };
    await this.client.broadcast.sendOperations([["account_create", creation]], key);
  }

  /** Waits until a final block holds a transaction that `matches`. */
  async finalTransaction(matches: (transaction: SignedTransaction, id?: string) => boolean) {
    let next = 1;
    let found: SignedTransaction | undefined;
    const search = async () => {
      const properties = await this.client.condenser.getDynamicGlobalProperties();
      while (!found && next <= properties.last_irreversible_block_num) {
        const block = await this.client.condenser.getBlock(next++);
        const transactions = block.transactions as SignedTransaction[];
        found = transactions.find((each, index) => matches(each, block.transaction_ids[index]));
      }
      return found;
    };
    await expect.poll(search).toBeDefined();
    return found as SignedTransaction;
  }

  /** What its signer pays for a transaction, in thousandths of a BLURT. */
  async feeOf(transaction: SignedTransaction): Promise<number> {
    const rates = await this.client.condenser.getChainProperties();
    const hex = await this.client.call("condenser_api", "get_transaction_hex", [transaction]);
    const bandwidth = Math.floor(((hex.length / 2) * units(rates.bandwidth_kbytes_fee)) / 1024);
    return units(rates.operation_flat_fee) * transaction.operations.length + bandwidth;
  }
}

export function devnetKey(name: string, role: "active" | "posting"): PrivateKey {
  return PrivateKey.fromLogin(name, "devnet", role);
}

export function units(amount: unknown): number {
  expect(amount).toMatch(/^\d+\.\d{3} BLURT$/);
  return Number(String(amount).replace(/\D/g, ""));
}
