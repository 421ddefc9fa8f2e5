import { join } from "node:path";
import { ROOT, type Sandbox } from "./sandbox.ts";

/** Runs the `system-pin` command from the source, in the project's folder. */
export async function runCommand(box: Sandbox, args: string[], env: Record<string, string> = {}) {
  const command = new Deno.Command(Deno.execPath(), {
    args: ["run", "-A", join(ROOT, "cli.ts"), ...args],
    cwd: box.cwd,
    env: { PI_CODING_AGENT_DIR: box.path("agent"), ...env },
  });
  const { code, stdout, stderr } = await command.output();
  return { code, out: new TextDecoder().decode(stdout), err: new TextDecoder().decode(stderr) };
}
