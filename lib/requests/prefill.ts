import type { ServerKind } from "../servers/memory.ts";
import type { Wire } from "../wire/adapter.ts";
import { toLlamaPrefill, toOllamaPrefill, toPrefill } from "../wire/prefill.ts";
import type { SideRequest } from "./side.ts";

const LIMITS = { "llama.cpp": toLlamaPrefill, "ollama": toOllamaPrefill, "other": toPrefill };

/** Returns the request with its reply capped, so that the server only reads the prompt. */
export function asPrefill(
  wire: Wire,
  kind: ServerKind | undefined,
  request: SideRequest,
): SideRequest & Required<Pick<SideRequest, "edit">> {
  const limit = LIMITS[kind ?? "other"];
  return { ...request, isPrefill: true, edit: (built) => limit(wire, request.edit?.(built) ?? built) };
}
