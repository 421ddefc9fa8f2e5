// A trial has two sets of variables. One starts the `pi` on PATH, and the extension under test sees the other.

import { delimiter, join, resolve } from "node:path";
import process from "node:process";

export type Environment = Record<string, string>;
/** pi starts with the user's real home or with the scratch one. */
export type Home = "real" | "scratch";

/** pi's installer and the version managers find their programs by these variables. */
const LAUNCHER_NAMES = /^(HOME|USER|LOGNAME|PI_PACKAGE_DIR|(XDG|VOLTA|ASDF|MISE|FNM|NVM)_\w+)$/;
const SECRET_NAMES = /KEY|TOKEN|SECRET|PASSWORD/;

/** The extension under test sees these variables, with `dir` as its scratch folder, and none of the user's. */
export function buildScratchEnvironment(dir: string, modelUrl: string): Environment {
  const home = join(dir, "home");
  return {
    HOME: home,
    USERPROFILE: home,
    TMPDIR: dir,
    PI_CODING_AGENT_DIR: join(home, ".pi", "agent"),
    PI_OFFLINE: "1",
    PI_SKIP_VERSION_CHECK: "1",
    PI_TELEMETRY: "0",
    ...buildProxyEnvironment(modelUrl),
  };
}

/** An extension may bring the address and key of a model itself. As its proxy, the scripted model passes nothing on. */
export function buildProxyEnvironment(modelUrl: string): Environment {
  const { host } = new URL(modelUrl);
  return {
    HTTP_PROXY: modelUrl,
    HTTPS_PROXY: modelUrl,
    NO_PROXY: host,
    http_proxy: modelUrl,
    https_proxy: modelUrl,
    no_proxy: host,
    NODE_USE_ENV_PROXY: "1",
  };
}

/** A launcher or shim gets what it needs to find its programs, but no key. The guard takes that away once pi runs. */
export function buildLaunchEnvironment(scratch: Environment, home: Home): Environment {
  const inherited = Object.entries(process.env).filter(([name]) => LAUNCHER_NAMES.test(name));
  const harmless = inherited.filter(([name]) => !SECRET_NAMES.test(name));
  // pi starts in another folder, where a relative entry would lead nowhere.
  const folders = (process.env.PATH ?? "").split(delimiter).map((folder) => resolve(folder));
  const env: Environment = { ...scratch, ...Object.fromEntries(harmless), PATH: folders.join(delimiter) };
  if (home === "scratch") env.HOME = scratch.HOME;
  return env;
}
