// What differs between two prompts, piece by piece. The order of the pieces tells a model nothing.

import { sum } from "../../numbers.ts";
import { type Edit, findEdits } from "./edits.ts";
import { hasWords, isBlank } from "./lines.ts";
import { pairPieces, type Piece } from "./pieces.ts";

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
  const wantedLines = new Set(wanted.split("\n").map((line) => line.trim()));
  const survives = (line: string): boolean => wantedLines.has(line.trim());
  return pairPieces(told, wanted).flatMap(({ was, is }): Change[] => {
    if (was && is) return [...listMove(was, is), ...compare(was, is, survives)];
    if (is && !isBlank(is.text)) return [{ kind: "new", piece: is, added: is.text, removed: "" }];
    if (was && !isBlank(was.text)) return [{ kind: "gone", piece: was, added: "", removed: listLeft(was, survives) }];
    return [];
  });
}

function listMove({ name: from }: Piece, piece: Piece): Change[] {
  return from === piece.name ? [] : [{ kind: "moved", piece, from, added: "", removed: "" }];
}

function compare(old: Piece, piece: Piece, survives: (line: string) => boolean): Change[] {
  if (old.text === piece.text) return [];
  const edits = findEdits(old.text, piece.text, survives);
  if (edits.length === 0) return [];
  if (piece.kind !== "skill" && !isRewritten(edits, piece.text)) {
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
