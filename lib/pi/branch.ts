import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";

/** pi walks the whole tree for each `getBranch`, and one request asks a dozen times. This walks only what is new. */
export class BranchReader {
  #known: readonly SessionEntry[] = [];

  read({ sessionManager }: ExtensionContext): readonly SessionEntry[] {
    const added: SessionEntry[] = [];
    let entry = sessionManager.getLeafEntry();
    while (entry && entry !== this.#known.at(-1)) {
      added.push(entry);
      entry = entry.parentId ? sessionManager.getEntry(entry.parentId) : undefined;
    }
    if (!entry) this.#known = [];
    if (added.length > 0) this.#known = this.#known.concat(added.reverse());
    return this.#known;
  }
}
