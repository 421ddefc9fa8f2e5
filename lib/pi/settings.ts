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

/** These spend money, so they are off unless the user's own settings file switches them on. */
const PAID_OPTIONS = ["keepalive", "compactWhenIdle"] as const;
const SWITCHES = [...PARTS, ...PAID_OPTIONS] as const;

export type Part = typeof PARTS[number];
type Switch = typeof SWITCHES[number];

interface Settings {
  /** What the user has set. A part that is missing is on. */
  switches: Partial<Record<Switch, boolean>>;
  warnings: string[];
}

/** pi shows our setting only once the session runs. It is read once, so an edit takes effect at `/reload`. */
export class Switches {
  #switches?: Settings["switches"];

  constructor(private readonly pi: ExtensionAPI, private readonly notices: Notices) {}

  /** It returns undefined if the user has not set it. */
  get(name: Switch, ctx: ExtensionContext): boolean | undefined {
    if (!this.#switches) {
      const parsed = parseSettings(readPiSettings(this.pi, ctx));
      const { switches, warnings } = dropProjectsSpending(parsed, ctx);
      this.#switches = switches;
      for (const warning of warnings) this.notices.once(ctx, warning);
    }
    return this.#switches[name];
  }

  isOn(part: Part, ctx: ExtensionContext): boolean {
    return this.get(part, ctx) !== false;
  }
}

/** A project's settings may come from somebody else, so they may switch a paid option off, and not on. */
function dropProjectsSpending(settings: Settings, ctx: ExtensionContext): Settings {
  const wanted = PAID_OPTIONS.filter((name) => settings.switches[name] === true);
  if (wanted.length === 0) return settings;
  const files = openSettingsFiles(ctx);
  const own = asRecord(asRecord(files.getGlobalSettings())[KEY]);
  const project = asRecord(asRecord(files.getProjectSettings())[KEY]);
  const switches = { ...settings.switches };
  const warnings = [...settings.warnings];
  for (const name of wanted.filter((name) => project[name] === true && own[name] !== true)) {
    delete switches[name];
    warnings.push(ignoring(`${KEY}.${name}`, "it spends money, so only your global settings.json can switch it on"));
  }
  return { switches, warnings };
}

/** Reads pi's settings files anew. An SDK's own agent dir cannot be seen this way. */
export function openSettingsFiles(ctx: ExtensionContext): SettingsManager {
  return SettingsManager.create(ctx.cwd, getAgentDir(), { projectTrusted: ctx.isProjectTrusted() });
}

/** Returns pi's settings, with its defaults. */
export function openSettings(pi: ExtensionAPI, ctx: ExtensionContext): SettingsManager {
  return pi.getSettings ? SettingsManager.inMemory(pi.getSettings()) : openSettingsFiles(ctx);
}

/** Returns all of pi's settings, with the project's over the global ones. */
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
    const name = SWITCHES.find((known) => known === key);
    if (name && typeof wanted === "boolean") switches[name] = wanted;
    else if (name) warnings.push(ignoring(`${KEY}.${key}`, `expected true or false, got ${JSON.stringify(wanted)}`));
    else warnings.push(ignoring(`${KEY}.${key}`, `the switches are ${SWITCHES.join(", ")}`));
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
