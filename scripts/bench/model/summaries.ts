// Do facts survive a summary that is asked in place as well as they survive pi's own?

import type { AssistantMessage, Message } from "@earendil-works/pi-ai";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import type { SummaryData } from "../../../lib/session/entries.ts";
import type { Pi } from "../../../tests/support/pi.ts";
import { printTable } from "../table.ts";
import { formatScore } from "./score.ts";
import { ask, OPENER } from "./subject.ts";
import type { Trial } from "./trial.ts";

const MAX_REPLY_TOKENS = 640;
/** pi's request has only the first 2,000 characters of a tool result. */
const LOG_LINES = 52;

interface Story {
  /** Three facts that the user gives, and one at the top of a tool result. */
  early: [file: string, branch: string, limit: string, code: string];
  /** One at the end of that result. */
  deep: string;
}

const STORIES: Story[] = [
  { early: ["ledger_sync.py", "fix-harbor", "317", "E4821"], deep: "shard-quartz" },
  { early: ["tile_cache.rs", "fix-meadow", "842", "E7305"], deep: "shard-walnut" },
  { early: ["mail_queue.go", "fix-juniper", "569", "E1948"], deep: "shard-saffron" },
  { early: ["price_feed.ts", "fix-lantern", "731", "E6072"], deep: "shard-cobalt" },
];

function toMessages({ early: [file, branch, limit, code], deep }: Story): Message[] {
  const none = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...none, totalTokens: 0, cost: { ...none, total: 0 } };
  const user = (content: string): Message => ({ role: "user", content, timestamp: 0 });
  const reply = (text: string, ...calls: AssistantMessage["content"]): Message => ({
    role: "assistant",
    content: [{ type: "text", text }, ...calls],
    ...{ api: "openai-completions", provider: "script", model: "script", usage, timestamp: 0 },
    stopReason: calls.length > 0 ? "toolUse" : "stop",
  });
  const steps = Array.from({ length: LOG_LINES }, (_, step) => `step ${step} finished without any problem at all`);
  const log = [`The build failed with the error ${code}.`, ...steps, `Root cause: ${deep} is out of disk space.`].join(
    "\n",
  );
  return [
    user(`The nightly job in ${file} fails. Fix it on the branch ${branch}. It must stay under ${limit} MB of memory.`),
    reply("I will read the log.", {
      type: "toolCall",
      id: "call00001",
      name: "read",
      arguments: { path: "build.log" },
    }),
    {
      role: "toolResult",
      toolCallId: "call00001",
      toolName: "read",
      content: [{ type: "text", text: log }],
      isError: false,
      timestamp: 0,
    },
    reply("I have read the log. Next I will write the fix."),
  ];
}

/** The summary, or "" if pi could not make one either. */
async function summarize(pi: Pi, story: Story): Promise<string> {
  const session = SessionManager.create(pi.box.cwd, pi.box.path("sessions"));
  for (const message of toMessages(story)) session.appendMessage(message);
  await pi.switchSession(session.getSessionFile()!);
  await ask(pi, OPENER);
  return pi.compact().then(({ summary }) => String(summary), () => "");
}

export const summariesTrial: Trial = {
  // pi alone takes two, and ours three if it steps aside after asking.
  requests: STORIES.length * 5,
  async run(subject, log) {
    const rows: string[][] = [];
    for (const withPackage of [false, true]) {
      const settings = { compaction: { enabled: false, keepRecentTokens: 10 } };
      await using pi = await subject.open(
        { parts: withPackage && ["summary"], insist: ["summary"], settings },
        ["read"],
        MAX_REPLY_TOKENS,
      );
      const [early, deep, failed, aside]: boolean[][] = [[], [], [], []];
      for (const story of STORIES) {
        const summary = await summarize(pi, story);
        const [ours] = pi.saved("summary") as SummaryData[];
        early.push(...story.early.map((fact) => summary.includes(fact)));
        deep.push(summary.includes(story.deep));
        failed.push(summary === "");
        aside.push(!ours || ours.aside !== undefined);
        log({ withPackage, aside: ours?.aside, summary });
      }
      const scores = [early, deep, failed].map(formatScore);
      rows.push([withPackage ? "system-pin" : "pi alone", ...scores, withPackage ? formatScore(aside) : ""]);
    }
    printTable(["Summaries", "Early facts kept", "Deep facts kept", "No summary", "Stepped aside"], rows);
    return true;
  },
};
