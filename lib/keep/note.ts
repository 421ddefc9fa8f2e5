// A note is the text itself, under the tags and headings that it has in the prompt. Small models do worse after any
// sentence about the prompt, so it has none.

import { type Line, listParents, toLine } from "../session/outline.ts";

/** For text that no tag encloses. It is never equal to a line of the prompt. */
const PLAIN_TAG: Line = { ...toLine("<instructions>"), closer: toLine("</instructions>") };

export function writeNote(lines: readonly Line[]): string {
  const written: string[] = [];
  const open: Line[] = [];
  const closeTo = (depth: number): void => {
    for (const { closer } of open.splice(depth).reverse()) if (closer) written.push(closer.text);
  };

  for (const line of lines.filter(({ isCloser }) => !isCloser)) {
    const path = [...listParents(line), line];
    if (!path[0].closer) path.unshift(PLAIN_TAG);
    const shared = path.findIndex((step, depth) => step !== open[depth]);
    closeTo(shared);
    for (const step of path.slice(shared)) {
      const followsTag = written.length === 0 || open.at(-1)?.closer && written.at(-1) === open.at(-1)!.text;
      if (step.gap.length > 0 && !followsTag) written.push("");
      written.push(step.text);
      open.push(step);
    }
  }
  closeTo(0);
  return written.join("\n");
}
