// A note is the text itself, under the tags and headings that it has in the prompt. Small models do worse after any
// sentence about the prompt, so it has none.

import { type Line, listParents, toLine } from "../session/outline.ts";

/** For text that no tag encloses. It is never equal to a line of the prompt. */
const PLAIN_TAG: Line = { ...toLine("<instructions>"), closer: toLine("</instructions>") };

export function writeNote(lines: readonly Line[]): string {
  const written: Line[] = [];
  const open: Line[] = [];
  const closeTo = (depth: number): void => {
    for (const { closer } of open.splice(depth).reverse()) if (closer) written.push(closer);
  };

  for (const line of lines.filter(({ isCloser }) => !isCloser)) {
    const path = [...listParents(line), line];
    if (!path[0].closer) path.unshift(PLAIN_TAG);
    const shared = path.findIndex((step, depth) => step !== open[depth]);
    closeTo(shared);
    for (const step of path.slice(shared)) {
      const lead = step === line ? [] : step.lead ?? [];
      written.push(...lead.slice(lead.indexOf(written.at(-1)!) + 1), step);
      open.push(step);
    }
  }
  closeTo(0);
  const followsText = (index: number): boolean => index > 0 && !written[index - 1].closer;
  const hasGap = ({ gap, isCloser }: Line, index: number): boolean => gap.length > 0 && !isCloser && followsText(index);
  return written.map((line, index) => hasGap(line, index) ? `\n${line.text}` : line.text).join("\n");
}
