/** `count` distinct lines of about 50 characters. */
export function lines(count: number, word = "Rule"): string {
  return Array.from({ length: count }, (_, i) => `${word} ${i}: keep each function short and named well.`).join("\n");
}

/** 400 rules of about 20 KB, under a heading for every ten. */
export const AGENTS_MD = lines(400).replace(/^Rule (\d*0):/gm, "\n## From $1\n$&").trimStart();

/** About 30 KB. */
export const TOOL_OUTPUT = lines(600, "Line");

export function skill(name: string, frontmatter = ""): string {
  return `---\nname: ${name}\ndescription: Explains how to ${name}.\n${frontmatter}---\nJust do it.\n`;
}

/** A PNG in base64. */
export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
