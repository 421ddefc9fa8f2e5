// Names of tools, files and extensions come from other people, so they are made harmless before they are shown.

import { printable, shorten } from "../../text.ts";

const MAX_NAME_CHARS = 32;
/** An extension's name is there to be pasted into a command, so it may be as long as a path or a URL. */
const MAX_EXTENSION_CHARS = 200;

export function showName(name: string): string {
  return shorten(printable(String(name)), MAX_NAME_CHARS);
}

export function showExtension(name: string): string {
  return shorten(printable(String(name)), MAX_EXTENSION_CHARS);
}

/** Several extensions are named only when each changed the same part of the request. */
export function showExtensions(names: readonly string[]): string {
  return names.map(showExtension).join(" or ");
}
