import { VERSION } from "@earendil-works/pi-coding-agent";
import { isBefore } from "../../lib/pi/compat.ts";

/** `PI_VERSION` runs the end-to-end tests on that pi alone. */
const only = Deno.env.get("PI_VERSION");

/** The pi that a scenario runs on unless it names one. */
export const CURRENT = only ?? "1.10.0";

/** The pi that deno.json names, which can run in a test's own process. */
export const EMBEDDED: string = VERSION;

/** A pi without the hooks that the package needs. */
export const TOO_OLD = Deno.env.get("PI_TOO_OLD") ?? "0.86.1";

/** Every pi that a scenario about versions runs on. */
export const VERSIONS = only ? [only] : [CURRENT, "1.0.3", "0.87.1"];

export const FLAWED = VERSIONS.filter((version) => isBefore(version, "1.2.0"));
export const FIXED = VERSIONS.filter((version) => !FLAWED.includes(version));

/** Options for a test that needs what pi gained in `version`. */
export const since = (version: string) => ({ ignore: isBefore(CURRENT, version) });

/** Options for a test that names its own versions, and so says nothing about `PI_VERSION`. */
export const OWN_VERSIONS = { ignore: only !== undefined };

export const entryOf = (version: string) => `npm:@earendil-works/pi-coding-agent@${version}/rpc-entry`;

/** Options for a test that types, or sets the clock. */
export const EMBEDDED_ONLY = { ignore: CURRENT !== EMBEDDED };
