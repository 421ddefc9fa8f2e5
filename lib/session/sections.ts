/** The name for untagged text before the first section. pi uses the same one. */
export const PREAMBLE = "preamble";
/** The name for untagged text anywhere else, such as what an extension appends. */
const UNTAGGED = "";

/** The tags that pi itself puts around the parts of its prompt. */
export const PI_SECTIONS = ["tools", "rules", "docs", "addendum", "project_context", "skills", "model", "cwd"];

/** This section holds users' files verbatim, which may well quote pi's tags. Only its last closing tag counts. */
const CONTEXT_FILES = "project_context";

const TAG = /^<(?<opens>[a-z][\w-]*)>$|^<\/(?<closes>[a-z][\w-]*)>/gm;

/**
 * Splits a rendered prompt into the text inside each top-level `<name>` tag, and the text around them. It works on
 * text because that is all there is of a forced prompt. A repeated name gets a number: `example #2`.
 */
export function splitSections(prompt: string): Map<string, string> {
  const tags = [...prompt.matchAll(TAG)];
  const lastClose = new Map(tags.map((tag) => [tag.groups?.closes, tag.index]));
  const sections = new Map<string, string>();
  const counts = new Map<string, number>();
  const untagged: string[] = [];
  const add = (name: string, text: string): void => {
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    sections.set(count === 1 ? name : `${name} #${count}`, text);
  };
  const addUntagged = (text: string): void => {
    if (!text.trim()) return;
    if (sections.size === 0) add(PREAMBLE, text.trim());
    else untagged.push(text.trim());
  };

  let open: string | undefined;
  let from = 0;
  for (const tag of tags) {
    const { opens, closes } = tag.groups ?? {};
    if (!open && opens && (lastClose.get(opens) ?? -1) > tag.index) {
      addUntagged(prompt.slice(from, tag.index));
      open = opens;
    } else if (open && closes === open && (open !== CONTEXT_FILES || tag.index === lastClose.get(open))) {
      add(open, prompt.slice(from, tag.index).replace(/^\r?\n|\r?\n$/g, ""));
      open = undefined;
    } else continue;
    from = tag.index + tag[0].length;
  }
  addUntagged(prompt.slice(from));
  if (untagged.length > 0) sections.set(UNTAGGED, untagged.join("\n\n"));
  return sections;
}

const FILE = /^<project_instructions path="(.*)">$/m;

/** Splits a section's text where each context file in it begins. */
export function splitFiles(section: string): { file?: string; text: string }[] {
  const [text, ...rest] = section.split(FILE);
  const files = rest.flatMap((file, index) => index % 2 === 0 ? { file, text: rest[index + 1].trimEnd() } : []);
  return [{ text }, ...files];
}
