import process from "node:process";
import {
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import type { Retention } from "../cache/lifetime.ts";
import { asRecord, type Fields, isRecord } from "../json.ts";
import type { Notices } from "./notices.ts";

const KEY = "systemPin";
export const PARTS = ["trim", "pin", "keep", "summary", "warm", "report"] as const;

export type Part = typeof PARTS[number];

interface Settings {
  /** What the user has set. A switch that is missing is on. */
  switches: Partial<Record<Part, boolean>>;
  warnings: string[];
}

/** Our setting. pi shows it only once the session runs. It is read once, so an edit takes effect at `/reload`. */
export class Switches {
  #switches?: Settings["switches"];

  constructor(private readonly pi: ExtensionAPI, private readonly notices: Notices) {}

  /** Undefined if the user has not set it. */
  get(part: Part, ctx: ExtensionContext): boolean | undefined {
    if (!this.#switches) {
      const { switches, warnings } = parseSettings(readPiSettings(this.pi, ctx));
      this.#switches = switches;
      for (const warning of warnings) this.notices.once(ctx, warning);
    }
    return this.#switches[part];
  }

  isOn(part: Part, ctx: ExtensionContext): boolean {
    return this.get(part, ctx) !== false;
  }
}

/** pi's settings files, read anew. An SDK's own agent dir cannot be seen this way. */
export function openSettingsFiles(ctx: ExtensionContext): SettingsManager {
  return SettingsManager.create(ctx.cwd, getAgentDir(), { projectTrusted: ctx.isProjectTrusted() });
}

/** pi's settings, with its defaults. */
export function openSettings(pi: ExtensionAPI, ctx: ExtensionContext): SettingsManager {
  return pi.getSettings ? SettingsManager.inMemory(pi.getSettings()) : openSettingsFiles(ctx);
}

/** All of pi's settings, with the project's over the global ones. */
function readPiSettings(pi: ExtensionAPI, ctx: ExtensionContext): Fields {
  if (pi.getSettings) return { ...pi.getSettings() };
  // pi 0.87 does not hand its settings out.
  const files = openSettingsFiles(ctx);
  const global = asRecord(files.getGlobalSettings());
  const project = asRecord(files.getProjectSettings());
  const merged = { ...global, ...project };
  if (isRecord(global[KEY]) && isRecord(project[KEY])) merged[KEY] = { ...global[KEY], ...project[KEY] };
  return merged;
}

/** How long pi asks providers to keep a prompt. auth.json or an extension may ask too, which only the bill shows. */
export function readRetention(): Retention {
  return process.env.PI_CACHE_RETENTION === "long" ? "long" : "short";
}

/** Picks our setting out of pi's. Whatever is wrong in it is named and ignored. */
export function parseSettings(all: Fields): Settings {
  const switches: Settings["switches"] = {};
  const warnings = Object.keys(all).filter(isNearMiss).map((key) => ignoring(key, `it is spelled "${KEY}"`));
  const { [KEY]: value = {} } = all;
  if (!isRecord(value)) {
    warnings.push(ignoring(KEY, `expected an object like {"keep": false}, got ${JSON.stringify(value)}`));
  }
  for (const [key, wanted] of Object.entries(asRecord(value))) {
    const name = PARTS.find((known) => known === key);
    if (name && typeof wanted === "boolean") switches[name] = wanted;
    else if (name) warnings.push(ignoring(`${KEY}.${key}`, `expected true or false, got ${JSON.stringify(wanted)}`));
    else warnings.push(ignoring(`${KEY}.${key}`, `the switches are ${PARTS.join(", ")}`));
  }
  return { switches, warnings };
}

function isNearMiss(key: string): boolean {
  const letters = key.toLowerCase().replace(/[^a-z]/g, "");
  return key !== KEY && letters.includes(KEY.toLowerCase());
}

function ignoring(key: string, why: string): string {
  return `Ignoring the setting "${key}": ${why}.`;
}
