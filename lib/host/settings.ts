import { isRecord } from "../session/entries.ts";

const PARTS = ["trim", "pin", "keep", "report"] as const;

export type PartName = typeof PARTS[number];

export interface Settings {
  on: Record<PartName, boolean>;
  warnings: string[];
}

/** Reads the `systemPin` value of pi's settings. Whatever is wrong in it is named and ignored. */
export function parseSettings(value: unknown = {}): Settings {
  const on = { trim: true, pin: true, keep: true, report: true };
  if (!isRecord(value)) {
    const got = JSON.stringify(value);
    return { on, warnings: [`Ignoring the setting "systemPin": expected an object like {"keep": false}, got ${got}.`] };
  }
  const warnings: string[] = [];
  for (const [key, wanted] of Object.entries(value)) {
    const part = PARTS.find((name) => name === key);
    if (part && typeof wanted === "boolean") on[part] = wanted;
    else {
      const rule = part ? `expected true or false, got ${JSON.stringify(wanted)}` : `the parts are ${PARTS.join(", ")}`;
      warnings.push(`Ignoring the setting "systemPin.${key}": ${rule}.`);
    }
  }
  return { on, warnings };
}
