// The other extensions in this pi. pi lists neither them nor their handlers, so they are found as pi finds them, and
// judged by the events that their source names.

import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import process from "node:process";
import { crc32 } from "node:zlib";
import {
  DefaultPackageManager,
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  parseArgs,
} from "@earendil-works/pi-coding-agent";
import type { SummaryKind } from "../session/entries.ts";
import { listOurCommands, ROLL_CALL } from "./copies.ts";
import { openSettingsFiles } from "./settings.ts";

/** Reading an extension's imports stops here. */
const MAX_SOURCE_CHARS = 8_000_000;
const RELATIVE_IMPORT = /\b(?:from|import|require)\s?\(?["'](\.[^"'\n]*)["']/g;

/** An event, and the keys of its result that would be lost to a later handler's. */
const SUPPLIERS: { kind: SummaryKind; event: string; result: RegExp }[] = [
  { kind: "compaction", event: "session_before_compact", result: /[{,]\s*compaction\s*[:,}]/ },
  { kind: "branch", event: "session_before_tree", result: /[{,]\s*(summary|customInstructions|label)\s*[:,}]/ },
];

export interface Neighbour {
  path: string;
  /** Its place in the load order, against ours. */
  loads: "before" | "after" | "unknown";
  checksum: number;
  editsPayloads: boolean;
  /** The summaries that it seems to write, or to give instructions for. */
  supplies: SummaryKind[];
}

export interface Neighbourhood {
  neighbours: Neighbour[];
  /** False if pi has loaded extensions in a way that cannot be followed, as an SDK program may. */
  complete: boolean;
}

export async function findNeighbours(pi: ExtensionAPI, ctx: ExtensionContext): Promise<Neighbourhood> {
  const { extensions: flags = [], noExtensions } = parseArgs(process.argv.slice(2));
  // Resolving an npm or git source could download it.
  const local = flags.map((flag) => resolve(flag)).filter((path) => existsSync(path));
  const settingsManager = openSettingsFiles(ctx);
  const packages = new DefaultPackageManager({ cwd: ctx.cwd, agentDir: getAgentDir(), settingsManager });
  const flagged = await packages.resolveExtensionSources(local, { temporary: true });
  const installed = noExtensions ? undefined : await packages.resolve(() => Promise.resolve("skip"));
  const enabled = [...flagged.extensions, ...installed?.extensions ?? []].filter(({ enabled }) => enabled);
  const paths = [...new Set(enabled.map(({ path }) => path))];

  const ourIndex = paths.indexOf(listOurCommands(pi)[0]?.sourceInfo.path);
  const neighbours: Neighbour[] = [];
  for (const [index, path] of paths.entries()) {
    if (index === ourIndex || !isFile(path)) continue;
    const source = readWithImports(path);
    if (source.includes(ROLL_CALL)) continue;
    const order = index < ourIndex ? "before" : "after";
    neighbours.push(judge(path, source, ourIndex < 0 ? "unknown" : order));
  }
  return { neighbours, complete: ourIndex >= 0 && local.length === flags.length };
}

function judge(path: string, source: string, loads: Neighbour["loads"]): Neighbour {
  return {
    path,
    loads,
    checksum: crc32(source),
    editsPayloads: source.includes("before_provider_request"),
    supplies: SUPPLIERS.filter(({ event, result }) => source.includes(event) && result.test(source)).map(({ kind }) =>
      kind
    ),
  };
}

/** Whether a payload may be replaced after our last sight of it. */
export function mayEditUnseen({ neighbours, complete }: Neighbourhood): boolean {
  return !complete || neighbours.some(({ editsPayloads, loads }) => editsPayloads && loads !== "before");
}

/** Changes when one of these extensions comes, goes, moves in the order or is edited. Empty for none. */
export function digestNeighbours(neighbours: readonly Neighbour[]): string {
  return neighbours.map(({ checksum, loads }) => crc32(loads, checksum).toString(36)).join(".");
}

/** The text of a module and of those that it imports by a relative path. */
function readWithImports(entry: string): string {
  const files = new Set([entry]);
  let source = "";
  for (const file of files) {
    if (source.length > MAX_SOURCE_CHARS) break;
    const text = readFileSync(file, "utf8");
    source += text;
    for (const [, specifier] of text.matchAll(RELATIVE_IMPORT)) {
      const imported = findModule(resolve(dirname(file), specifier));
      if (imported) files.add(imported);
    }
  }
  return source;
}

function findModule(path: string): string | undefined {
  const stem = path.replace(/\.js$/, "");
  return [path, `${stem}.ts`, `${stem}.js`, `${stem}/index.ts`, `${stem}/index.js`].find(isFile);
}

function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}
