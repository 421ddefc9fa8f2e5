// An extension that appends 1.5 KB of other text to the system prompt for each prompt, as one for memories does.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { lines } from "../../../tests/support/samples.ts";

export default function recall(pi: ExtensionAPI): void {
  let prompts = 0;
  pi.on("before_agent_start", ({ systemPrompt }) => {
    const memories = lines(40, `Memory ${prompts++}`).slice(0, 1_500);
    return { systemPrompt: `${systemPrompt}\n\n<memories>\n${memories}\n</memories>` };
  });
}
