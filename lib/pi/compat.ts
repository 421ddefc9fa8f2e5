import compat from "../../pi-compat.json" with { type: "json" };

const FIRST_WITH_HOOKS = "0.87.0";

export interface Compatibility {
  /** False where pi lacks the hooks that every part needs. */
  runs: boolean;
  /** Whether a run started by an extension falls back to the base prompt (pi#5581). */
  flaps: boolean;
  warning?: string;
}

export function isBefore(version: string, other: string): boolean {
  return version.localeCompare(other, "en", { numeric: true }) < 0;
}

/** The major.minor of a version. */
export function lineOf(version: string): string {
  return version.split(".", 2).join(".");
}

export function checkCompatibility(version: string): Compatibility {
  const flaps = isBefore(version, compat.fixedIn);
  if (isBefore(version, FIRST_WITH_HOOKS)) {
    return {
      runs: false,
      flaps,
      warning: `Doing nothing: this needs pi ${FIRST_WITH_HOOKS} or later, got ${version}.`,
    };
  }
  if (compat.lines.includes(lineOf(version))) return { runs: true, flaps };
  return {
    runs: true,
    flaps,
    warning: `Not tested on pi ${version}, running anyway. Tested lines: ${compat.lines.join(", ")}.`,
  };
}
