// Every HTTP request that the funnel makes. None of these functions can be handed a secret.

import type { NameFault } from "./keys/account-name.ts";
import type { PublicKeys } from "./keys/credentials.ts";
import { t } from "./messages.ts";
import type { Order, PriceLines } from "./order/order.ts";
import type { Rail } from "./order/rails.ts";

export interface Offer extends PriceLines {
  available: boolean;
  startingBalance: string;
  /** Absent while it cannot be worked out. */
  price?: string;
}

export type Availability =
  | { status: "available" | "taken" }
  | { status: "invalid"; reason: NameFault }
  | { status: "reserved"; retryAt?: string; finalizing?: boolean };

export interface Release {
  status: "released" | "pending" | "processing";
  retryAt: string | null;
}

/** A failed request, whose message is fit to show. `code` is the server's, or `network`. */
export class ApiError extends Error {
  constructor(readonly code: string) {
    const explained = EXPLAINED_CODES.find((explained) => explained === code);
    super(t(`error.${explained ?? "other"}`));
  }
}

const EXPLAINED_CODES = [
  "network",
  "capacity",
  "unpaid_orders",
  "chain_unavailable",
  "rail_unavailable",
  "origin_not_allowed",
  "username_taken",
  "username_reserved",
  "order_not_found",
  "not_renamable",
] as const;
const TIMEOUT_MS = 30_000;

export function explain(error: unknown): string {
  return error instanceof ApiError ? error.message : t("error.other");
}

export function failedWith(error: unknown, ...codes: string[]): boolean {
  return error instanceof ApiError && codes.includes(error.code);
}

let serverAheadMs: number | null = null;

/** Seconds until `time` by the server's clock, since a device's can be hours out. */
export function secondsUntil(time: string): number | null {
  return serverAheadMs === null ? null : (Date.parse(time) - Date.now() - serverAheadMs) / 1000;
}

export const api = {
  availability: (username: string) =>
    request<Availability>(`/api/username-availability?${new URLSearchParams({ username })}`),
  currentOrder: () => request<{ order: Order | null }>("/api/orders/current"),
  createOrder: (username: string, keys: PublicKeys) =>
    post<{ order: Order }>("/api/orders", { username, keys }),
  /** By each rail's name in lower case. */
  offers: () => request<Record<string, Offer>>("/api/payment/capability"),
  chooseRail: (rail: Rail) => post<{ order: Order }>("/api/orders/current/rail", { rail }),
  rename: (username: string, keys: PublicKeys) =>
    post<{ order: Order }>("/api/orders/current/rename", { username, keys }),
  abandon: () => request<{ release: Release }>("/api/orders/current/abandon", { method: "POST" }),
  challenge: (username: string) =>
    post<{ challenge: string }>("/api/orders/resume/challenge", { username }),
  resume: (username: string, challenge: string, signature: string) =>
    post<{ order: Order }>("/api/orders/resume", { username, challenge, signature }),
};

function post<Reply>(path: string, body: object): Promise<Reply> {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body) });
}

async function request<Reply>(path: string, init: RequestInit = {}): Promise<Reply> {
  const unreachable = () => Promise.reject(new ApiError("network"));
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, { ...init, cache: "no-store", signal }).catch(unreachable);
  const serverNow = Date.parse(response.headers.get("Date") ?? "");
  if (!Number.isNaN(serverNow)) serverAheadMs = serverNow - Date.now();
  // A reply that is not JSON is a proxy's, speaking for a server that it cannot reach.
  const reply = await response.json().catch(unreachable);
  if (!response.ok) throw new ApiError(String(reply.error));
  return reply;
}
