import type { Part } from "./settings.ts";

/** What a part is doing. An idle part is switched on, and can do nothing in this session. */
export interface Status {
  state: "working" | "idle" | "off";
  /** For an idle part, why. For a working one, what the user may want to know, if anything. */
  text: string;
  /** Set if the text asks nothing of the user, so that only `/system-pin all` shows it. */
  quiet?: boolean;
}

export type Statuses = Record<Part, Status>;

export const OFF: Status = { state: "off", text: "off" };

export function working(text = ""): Status {
  return { state: "working", text };
}

export function quiet(status: Status): Status {
  return { ...status, quiet: true };
}

export function idle(text: string): Status {
  return { state: "idle", text };
}
