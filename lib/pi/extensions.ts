// This file is the only reader of the runner's private list of extensions, which serves to name who broke the cache.

import { type Extension, ExtensionRunner } from "@earendil-works/pi-coding-agent";

/** Returns the session's extensions in load order, or undefined if this pi does not keep them as expected. */
export function listExtensions(runner: ExtensionRunner): Extension[] | undefined {
  const { extensions } = runner as unknown as { extensions?: Extension[] };
  const isList = Array.isArray(extensions) && extensions.every((extension) => extension?.handlers instanceof Map);
  return isList ? extensions : undefined;
}

/**
 * Returns a stand-in for the runner, whose methods walk `extensions` in place of the runner's own list. It returns
 * undefined if the runner has `#private` members, since its methods would throw when they are called on a stand-in.
 */
export function createStandIn(
  runner: ExtensionRunner,
  extensions: readonly Pick<Extension, "path" | "handlers">[],
): ExtensionRunner | undefined {
  if (String(ExtensionRunner).includes("this.#")) return undefined;
  return Object.create(runner, {
    extensions: { value: extensions },
    // A handler may keep its context, so that must belong to the real runner.
    createContext: { value: () => runner.createContext() },
  });
}

/** A package has the name that `pi list` shows, and any other extension has its path. */
export function nameExtension({ path, sourceInfo }: Pick<Extension, "path" | "sourceInfo">): string {
  return sourceInfo?.origin === "package" ? removeCredentials(sourceInfo.source) : path;
}

/** The name is saved in the session, and the URL of a private repository may hold a token. */
function removeCredentials(source: string): string {
  if (source.startsWith("npm:") && !source.includes("://")) return source;
  const withoutLogin = source.replace(/(?<=https?:\/\/)[^/]*@/i, "");
  const withoutPassword = withoutLogin.replace(/(?<=^git:|:\/\/)[^/:]+:[^/]*@/, "");
  return withoutPassword.replace(/\?.*/, "");
}
