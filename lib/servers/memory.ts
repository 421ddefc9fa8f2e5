// What we have learnt of each address. All of the user's pis share one file for it, which may be lost at any time.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Api, Model, Tool } from "@earendil-works/pi-ai";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { writeIfChanged } from "../files.ts";
import { checksum, sameJson } from "../json.ts";
import { findRoot } from "./http.ts";

/** The servers that can be asked. */
export type ServerKind = "llama.cpp" | "ollama";

/** What is known of one model at an address. */
export interface ModelMemory {
  /** The server that gave the last answer, if it can be asked. A gateway may have another one for each model. */
  kind?: ServerKind;
  /** Whether the model's last reply did not come from llama.cpp, though llama.cpp had answered questions. */
  repliesFromElsewhere?: boolean;
  /** Whether the provider took or refused a cache breakpoint that pi had not set, and when. */
  breakpoint?: { outcome: "taken" | "refused"; at: number };
  /** The tokens that one conversation may have. Ollama gives them only for a model that it runs itself. */
  window?: number;
  /** Whether llama.cpp has listed its slots. A proxy that has not may load a model for any question. */
  hasSlots?: boolean;
  /** Whether the chat template rewrote the last run at a new prompt, when llama.cpp was last asked. */
  rewrites?: boolean;
  /** Whether Ollama unloaded the model as soon as the last request had ended. */
  unloadsAtOnce?: boolean;
  /** A checksum of the id of the session whose run the server last had. */
  lastSession?: number;
  /** When work in a pause last cost a re-read. */
  harmedAt?: number;
  /** The first requests of recent projects' sessions, oldest first. */
  openings?: Opening[];
}

/** The head of a session's first request, as checksums. */
export interface Opening {
  /** The project's folder. */
  project: number;
  /** The extensions that were loaded, and the tools that were active. */
  setup: number;
  tools: Pick<Tool, "name" | "constrainedSampling">[];
  /** The tools as they were sent. */
  toolsSum: number;
  /** Each line of the system prompt has a checksum here, of the text up to and including it. */
  lines: number[];
}

interface AddressMemory {
  models: Record<string, ModelMemory>;
}

export type Address = Pick<Model<Api>, "baseUrl" | "id">;

export class ServerMemory {
  /** What could not be written still counts for this session. The keys are paths. */
  readonly #unwritten = new Map<string, AddressMemory>();

  read(address: Address): ModelMemory {
    return this.#load(address).models[toKey(address)] ?? {};
  }

  update(address: Address, changes: ModelMemory): void {
    const memory = this.#load(address);
    const key = toKey(address);
    const models = { ...memory.models, [key]: { ...memory.models[key], ...changes } };
    if (!sameJson(models, memory.models)) this.#store(address, { ...memory, models });
  }

  #load(address: Address): AddressMemory {
    const path = locateFile(address);
    return this.#unwritten.get(path) ?? readMemory(path) ?? { models: {} };
  }

  #store(address: Address, memory: AddressMemory): void {
    const path = locateFile(address);
    try {
      writeIfChanged(path, JSON.stringify({ memory, sum: checksum(memory) }));
      this.#unwritten.delete(path);
    } catch {
      this.#unwritten.set(path, memory);
    }
  }
}

/** The folder for what concerns an address. Its name is a checksum, since an address may hold a credential. */
export function locateFolder({ baseUrl }: Address): string {
  return join(getAgentDir(), "cache", "system-pin", `server-${checksum(findRoot(baseUrl))}`);
}

function locateFile(address: Address): string {
  return join(locateFolder(address), "memory.json");
}

/** The prefix keeps a model's name apart from the properties that every object has. */
function toKey({ id }: Address): string {
  return `model ${id}`;
}

/** A file that is missing or damaged tells nothing. */
function readMemory(path: string): AddressMemory | undefined {
  try {
    const { memory, sum } = JSON.parse(readFileSync(path, "utf8"));
    return checksum(memory) === sum ? memory : undefined;
  } catch {
    return undefined;
  }
}
