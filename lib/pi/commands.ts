// pi has no event for an extension's command, though one may call the model, as `/handoff` does.

import type { ExtensionCommandContext, ExtensionRunner } from "@earendil-works/pi-coding-agent";

/** `run` runs the command's handler, as pi would have. */
export type AroundCommand = (run: () => Promise<void>, ctx: ExtensionCommandContext) => Promise<void>;

const OWN_COMMAND = "system-pin";

/** Wraps the other extensions' commands of one session. pi makes a new runner at `/reload`, so nothing is left behind. */
export function wrapCommands(runner: ExtensionRunner, around: AroundCommand): void {
  const getCommand = runner.getCommand.bind(runner);
  runner.getCommand = (name) => {
    const command = getCommand(name);
    if (!command || name === OWN_COMMAND) return command;
    return { ...command, handler: (args, ctx) => around(() => command.handler(args, ctx), ctx) };
  };
}
