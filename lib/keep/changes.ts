// What differs between two prompts, piece by piece. The order of the pieces tells a model nothing.

import { sum } from "../numbers.ts";
import { fileName } from "../text.ts";
import { type Edit, findEdits } from "./edits.ts";
import { hasWords, isBlank } from "./lines.ts";
import { keyOf, type Piece, splitPieces } from "./pieces.ts";

/** About what the words around one edit take. */
const EDIT_OVERHEAD_CHARS = 100;
const MAX_SHARE_AS_EDITS = 0.75;
/** Longer text that the model already has is identified by its two ends. */
export const MAX_REPEATED_CHARS = 300;

/** `added` came into the prompt, and `removed` left it. */
export type Change =
  & { piece: Piece; added: string; removed: string }
  & (
    | { kind: "new" | "gone" | "restated" }
    | { kind: "moved"; from: string }
    | Edit
  );

export function findChanges(told: string, wanted: string): Change[] {
  const before = splitPieces(told);
  const after = splitPieces(wanted);
  const wantedLines = new Set(wanted.split("\n").map((line) => line.trim()));
  const survives = (line: string): boolean => wantedLines.has(line.trim());
  const gone = [...before.values()].filter((piece) => !after.has(keyOf(piece)));

  const changes: Change[] = [];
  for (const piece of after.values()) {
    const old = before.get(keyOf(piece)) ?? takeMovedFile(piece, gone);
    if (!old) changes.push({ kind: "new", piece, added: piece.text, removed: "" });
    if (old && old.name !== piece.name) changes.push({ kind: "moved", piece, from: old.name, added: "", removed: "" });
    if (old && old.text !== piece.text) changes.push(...compare(old, piece, survives));
  }
  const departures = gone.map((piece): Change => ({
    kind: "gone",
    piece,
    added: "",
    removed: listLeft(piece, survives),
  }));
  const tellsSomething = ({ kind, piece }: Change): boolean =>
    kind !== "new" && kind !== "gone" || !isBlank(piece.text);
  return [...departures, ...changes].filter(tellsSomething);
}

/** A file that left while one of the same name came has moved, as when the project's folder is renamed. */
function takeMovedFile(piece: Piece, gone: Piece[]): Piece | undefined {
  if (piece.kind !== "file") return undefined;
  const index = gone.findIndex(({ kind, name }) => kind === "file" && fileName(name) === fileName(piece.name));
  return index < 0 ? undefined : gone.splice(index, 1)[0];
}

function compare(old: Piece, piece: Piece, survives: (line: string) => boolean): Change[] {
  const edits = findEdits(old.text, piece.text, survives);
  if (edits?.length === 0) return [];
  if (edits && piece.kind !== "skill" && !isRewritten(edits, piece.text)) {
    return edits.map((edit) => ({ ...edit, piece }));
  }
  const oldLines = new Set(old.text.split("\n"));
  const added = piece.text.split("\n").filter((line) => !oldLines.has(line)).join("\n");
  return [{ kind: "restated", piece, added, removed: listLeft(old, survives) }];
}

/** One small edit always reads best as an edit. Others do if they are well short of the whole new text. */
function isRewritten(edits: readonly Edit[], text: string): boolean {
  const [first] = edits;
  if (edits.length === 1 && first.kind !== "passage" && first.removed.length <= MAX_REPEATED_CHARS) return false;
  const size = sum(edits, (edit) => {
    const quoted = edit.kind === "passage" ? edit.text : edit.added;
    return quoted.length + Math.min(edit.removed.length, MAX_REPEATED_CHARS) + EDIT_OVERHEAD_CHARS;
  });
  return size > text.length * MAX_SHARE_AS_EDITS;
}

/** The lines of a piece that are no longer anywhere in the prompt. */
function listLeft({ text }: Piece, survives: (line: string) => boolean): string {
  return text.split("\n").filter((line) => hasWords(line) && !survives(line)).join("\n");
}
