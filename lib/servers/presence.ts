// This file keeps several pis on one llama.cpp or Ollama out of each other's way. llama.cpp's slots share one window,
// so a side request can make another pi's request fail, and `/slots` does not show a pi that is in a tool call.
//
// Each pi keeps an empty file for as long as it is in a run, or does work in a pause. It writes its own file before it
// looks for others', so of two that start together at least one sees the other.

import { mkdirSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Ticker } from "../pi/ticker.ts";
import { type Address, locateFolder } from "./memory.ts";

const HEARTBEAT_MS = 5_000;
/** A file that has not been touched for this long was left by a pi that was killed. */
const STALE_MS = 15_000;

export type Activity = "run" | "work";

export class Presence {
  readonly #id = crypto.randomUUID();
  readonly #marks = new Map<Activity, { path: string; heartbeat: Ticker }>();

  /** It returns false if the file cannot be written, so that other pis cannot be seen either. */
  announce(activity: Activity, address: Address): boolean {
    const path = join(locateFolder(address), `${activity}-${this.#id}`);
    if (this.#marks.get(activity)?.path === path) return true;
    this.withdraw(activity);
    try {
      touch(path);
    } catch {
      return false;
    }
    const heartbeat = new Ticker(HEARTBEAT_MS);
    heartbeat.start(() => touch(path));
    this.#marks.set(activity, { path, heartbeat });
    return true;
  }

  withdraw(activity: Activity): void {
    const mark = this.#marks.get(activity);
    if (!mark) return;
    this.#marks.delete(activity);
    mark.heartbeat.stop();
    remove(mark.path);
  }

  isAnnounced(activity: Activity): boolean {
    return this.#marks.has(activity);
  }

  /** Whether another pi is at one of these activities on the server. */
  seesOther(activities: readonly Activity[], address: Address): boolean {
    const folder = locateFolder(address);
    const isAnothers = (name: string): boolean =>
      activities.some((activity) => name.startsWith(`${activity}-`)) && !name.endsWith(this.#id);
    return listFiles(folder).filter(isAnothers).some((name) => isAlive(join(folder, name)));
  }
}

function touch(path: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, "");
  utimesSync(path, new Date(), new Date());
}

/** This also clears away what a killed pi has left. */
function isAlive(path: string): boolean {
  const touchedAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const isFresh = Math.abs(Date.now() - touchedAt) < STALE_MS;
  if (!isFresh) remove(path);
  return isFresh;
}

function listFiles(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

function remove(path: string): void {
  try {
    rmSync(path, { force: true });
  } catch {
    // A file that stays is ignored once it is stale.
  }
}
