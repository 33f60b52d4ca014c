// The name field: as the person types, it checks the grammar here and availability on the server.

import { type Availability, api, explain, secondsUntil } from "../api.ts";
import { type NameFault, nameFault, tidyName } from "../keys/account-name.ts";
import { roughly, t } from "../messages.ts";
import { element, setStatus, show, type Tone } from "./dom.ts";

const TYPING_PAUSE_MS = 350;

export class NameField {
  private readonly input = element<HTMLInputElement>("name");
  private pause: number | undefined;
  /** The account that this browser is known to have made. */
  own: string | null = null;

  constructor() {
    this.input.addEventListener("input", () => {
      clearTimeout(this.pause);
      this.say("neutral", t("name.hint"));
      if (this.name) this.pause = window.setTimeout(() => this.check(), TYPING_PAUSE_MS);
    });
  }

  get name(): string {
    return tidyName(this.input.value);
  }

  set name(name: string) {
    this.input.value = name;
  }

  focus(): void {
    this.input.focus();
  }

  /** Shows whether the name can be ordered, and returns the same answer. */
  async check(): Promise<boolean> {
    clearTimeout(this.pause);
    const { name } = this;
    const fault = nameFault(name);
    if (fault) {
      this.refuse(t(`name.${fault}`));
      return false;
    }
    this.say("neutral", t("name.checking"));
    const verdict = await api.availability(name).catch(explain);
    if (name !== this.name) return false;
    if (typeof verdict === "string") {
      this.refuse(verdict);
      return false;
    }
    const isOwn = verdict.status === "taken" && name === this.own;
    const text = isOwn ? t("name.own", { name }) : describe(name, verdict);
    this.say(verdict.status === "available" ? "good" : "bad", text);
    show("name-yours", verdict.status === "reserved");
    return verdict.status === "available";
  }

  refuse(reason: string): void {
    this.say("bad", reason);
  }

  private say(tone: Tone, text: string): void {
    setStatus("name-status", tone, text);
    this.input.setAttribute("aria-invalid", String(tone === "bad"));
    show("name-yours", false);
  }
}

function describe(name: string, verdict: Availability): string {
  if (verdict.status === "invalid") return t(`name.${verdict.reason as NameFault | "not_allowed"}`);
  if (verdict.status !== "reserved") return t(`name.${verdict.status}`, { name });
  const seconds = verdict.retryAt ? secondsUntil(verdict.retryAt) : null;
  if (seconds !== null) return t("name.reserved.until", { name, wait: roughly(seconds) });
  return t(verdict.finalizing ? "name.reserved.finalizing" : "name.reserved.paid", { name });
}
