import { crc32 } from "node:zlib";

export type Fields = Record<string, unknown>;

export function isRecord(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function asRecord(value: unknown): Fields {
  return isRecord(value) ? value : {};
}

/** The objects in a list. Anything else has none. */
export function listRecords(value: unknown): Fields[] {
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

/** The value at a dotted path, such as "config.tools". */
export function getAt(value: unknown, path: string): unknown {
  return path.split(".").reduce((inner, key) => asRecord(inner)[key], value);
}

/** A copy with another value at a dotted path. Only the objects along the path are copied. */
export function setAt(value: unknown, path: string, leaf: unknown): Fields {
  const [key, ...rest] = path.split(".");
  const fields = asRecord(value);
  const inner = rest.length > 0 ? setAt(fields[key], rest.join("."), leaf) : leaf;
  return { ...fields, [key]: inner };
}

/** Equality as a provider would see it: the order of keys counts. */
export function sameJson(a: unknown, b: unknown): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b);
}

export function checksum(value: unknown): number {
  return crc32(JSON.stringify(value));
}
