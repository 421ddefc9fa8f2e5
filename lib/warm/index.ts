import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Errand } from "../requests/background.ts";
import type { PartApi } from "../pi/hooks.ts";
import { idle, quiet, type StatusReader, working } from "../pi/status.ts";
import { record, SENT_ENTRY, toRead, WARM_ENTRY } from "../session/entries.ts";
import { countPromptTokens } from "../session/messages.ts";
import { formatTokens } from "../text.ts";
import { type Needs, prepareReadAhead, type Rebuild } from "./prepare.ts";
import { describeSent, digestSetup, findLastSent } from "./proof.ts";

/** Has a self-hosted server read ahead while the user is away. */
export function registerWarm(pi: PartApi, needs: Needs, rebuild: Rebuild): StatusReader {
  const { notices, requests, hooks, side, background } = needs;
  let refusal: string | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;

  pi.on("session_start", ({ reason }, ctx) => {
    if (reason === "reload") return;
    // An RPC client shows no sign of typing, so opening the session stands for it.
    if (ctx.mode === "rpc") return schedule(ctx, { resumed: true });
    const stopListening = ctx.ui.onTerminalInput(() => {
      // The editor takes the key after this handler.
      clearTimeout(timer);
      timer = setTimeout(() => {
        if (!isWritingPrompt(ctx)) return;
        stopListening();
        schedule(ctx, { resumed: true });
      });
      return undefined;
    });
  });
  pi.on("session_shutdown", () => clearTimeout(timer));

  pi.on(
    "agent_settled",
    notices.guard("record the last request", (_event, ctx) => {
      const { last } = requests;
      if (!last || !background.mayWork(last.response?.server, ctx)) return;
      const sent = describeSent(last, ctx.sessionManager.getBranch(), digestSetup(pi, ctx, hooks.runner!));
      if (sent) record(pi, SENT_ENTRY, sent);
      schedule(ctx);
    }),
  );
  pi.on("session_compact", (_event, ctx) => schedule(ctx));
  pi.on("session_tree", ({ summaryEntry }, ctx) => summaryEntry && schedule(ctx));

  function schedule(ctx: ExtensionContext, { resumed } = { resumed: false }): void {
    if (findLastSent(ctx.sessionManager.getEntries())) background.schedule(ctx, () => plan(ctx, resumed));
  }

  async function plan(ctx: ExtensionContext, resumed: boolean): Promise<Errand | undefined> {
    const readAhead = await prepareReadAhead(pi, ctx, needs, rebuild, resumed && !requests.last);
    if (readAhead.kind !== "needless") refusal = readAhead.kind === "declined" ? readAhead.why : undefined;
    if (readAhead.kind !== "ready") return undefined;
    const { wait, errand } = readAhead;
    return {
      ...errand,
      status: `reading ahead: ~${formatTokens(wait.tokens)} tokens`,
      conclude(reply, ms) {
        if (countPromptTokens(reply.usage) === 0) return;
        record(pi, WARM_ENTRY, { occasion: wait.occasion, read: toRead(reply.usage), ms });
        side.book("warm", reply);
      },
    };
  }

  return (ctx) => {
    if (refusal) return idle(`stands down: ${refusal}`);
    const server = requests.last?.response?.server ?? findLastSent(ctx.sessionManager.getEntries())?.server;
    return background.mayWork(server, ctx) ? working() : quiet(idle("reads ahead only on a llama.cpp server"));
  };
}

/** Not a command, and not a shell line. */
function isWritingPrompt(ctx: ExtensionContext): boolean {
  return /^[^/!]/.test(ctx.ui.getEditorText());
}
