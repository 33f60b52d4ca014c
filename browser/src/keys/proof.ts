import { api, type Proof } from "../api.ts";
import { type Credentials, proveOwnership } from "./credentials.ts";

/** Gets a fresh challenge, and signs it with the owner key. */
export async function makeProof(credentials: Credentials, refundOf?: string): Promise<Proof> {
  const { username } = credentials;
  const { challenge } = await api.challenge(username);
  const signature = await proveOwnership(credentials, location.origin, challenge, refundOf);
  return { username, challenge, signature };
}
