// Reads request bodies the way a prefix cache does. It shares no code with the package, so that it can judge it.

export type ApiName = "openai-completions" | "anthropic-messages" | "openai-responses";

export const APIS: ApiName[] = ["openai-completions", "anthropic-messages", "openai-responses"];

interface Item {
  role?: string;
  type?: string;
  content?: unknown;
}

export interface Body {
  model: string;
  tools?: { name?: string; function?: { name: string } }[];
  system?: { text: string }[];
  messages?: Item[];
  input?: Item[];
  [option: string]: unknown;
}

function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value !== "object" || value === null) return "";
  if (Array.isArray(value)) return value.map(textOf).join("\n");
  const { text, content, output } = value as Record<string, unknown>;
  return textOf(text ?? content ?? output);
}

/** A provider does not count its cache markers, which move with each request, as content. */
function serialize(value: unknown): string {
  return JSON.stringify(value, (key, inner) => key === "cache_control" ? undefined : inner) + "\n";
}

/** One request, as the server received it. */
export class Request {
  /** The system prompt. */
  readonly system: string;
  /** The conversation after it. */
  readonly items: Item[];
  /** The bytes of tools and system prompt. */
  readonly head: string;
  /** The bytes of the head and the conversation, in the order in which a provider reads them. */
  readonly bytes: string;

  constructor(readonly raw: string, readonly body: Body = JSON.parse(raw)) {
    const all = body.messages ?? body.input ?? [];
    const leads = !body.system && ["system", "developer"].includes(all[0]?.role ?? "");
    this.system = textOf(leads ? all[0] : body.system);
    this.items = all.slice(leads ? 1 : 0);
    this.head = serialize(body.tools ?? []) + serialize(leads ? all[0] : body.system ?? "");
    this.bytes = this.head + this.items.map(serialize).join("");
  }

  get tools(): string[] {
    return (this.body.tools ?? []).map((tool) => tool.function?.name ?? tool.name ?? "");
  }

  get roles(): string[] {
    return this.items.map((item) => item.role ?? item.type ?? "");
  }

  /** All that the model reads, but for the tools. */
  get text(): string {
    return `${this.system}\n${textOf(this.items)}`;
  }

  /** The text that follows the model's last turn. */
  get newest(): string {
    return textOf(this.items.slice(this.items.findLastIndex((item) => item.role === "assistant") + 1));
  }

  /** How many leading characters this request has in common with `other`. */
  shared(other: Request): number {
    let length = 0;
    while (length < other.bytes.length && this.bytes[length] === other.bytes[length]) length++;
    return length;
  }
}

/** The positions, counted from 1, of the requests that do not extend the one before. */
export function breaks(requests: Request[]): number[] {
  return requests.flatMap((request, i) => i > 0 && !request.bytes.startsWith(requests[i - 1].bytes) ? [i + 1] : []);
}

/** The positions, counted from 1, of the requests whose head differs from that of the one before. */
export function newHeads(requests: Request[]): number[] {
  return requests.flatMap((request, i) => i > 0 && request.head !== requests[i - 1].head ? [i + 1] : []);
}

/** The characters that a prefix cache has to read for all requests but the first. */
export function charactersRead(requests: Request[]): number {
  return requests.slice(1).reduce((sum, request, i) => sum + request.bytes.length - request.shared(requests[i]), 0);
}
