// These tests run on hosted models, whose caches resume only where a request has told them to.

import assert from "node:assert/strict";
import {
  CLAUDE,
  CLAUDE_4_8,
  CLAUDE_ON_BEDROCK,
  CLAUDE_ON_CHAT,
  CLAUDE_ON_PI_MESSAGES,
  GEMINI_ON_OPENROUTER,
  GPT,
  GPT_ON_CHAT,
  GPT_ON_CODEX,
  refusing,
} from "../support/catalogue.ts";
import { countBreakpoints } from "../support/claude_limits.ts";
import { assertNear, pause, readNewFile, skip } from "../support/hosted.ts";
import { countRead, measureTwins } from "../support/measure.ts";
import { call, start } from "../support/pi.ts";
import { EARLIER_BREAKPOINT, FOURTH_BREAKPOINT, GPT_BREAKPOINT } from "../support/refusals.ts";
import { readFooter } from "../support/report.ts";
import { lines } from "../support/samples.ts";
import { EMBEDDED_ONLY, since } from "../support/versions.ts";

const append = (pi, topic) => pi.order({ force: `$PROMPT\n\n${lines(30, topic)}` });

/** This comes to about 40,000 tokens. */
async function readProject(pi) {
  for (const name of ["One", "Two", "Three", "Four"]) await pi.prompt("Read on.", readNewFile(pi, name, 750));
}

/** Claude thinks at length under a mode, which ends. Then an extension recalls other memories at each prompt. */
async function thinkThenRecall(pi) {
  await readProject(pi);
  append(pi, "Plan");
  for (let run = 0; run < 5; run++) await pi.prompt("Plan on.", { thinking: lines(1_400, "Thought") });
  pi.order({});
  const { dropped } = pi.server.readings.get(await pi.prompt("Do it."));
  const reads = [];
  for (let run = 0; run < 4; run++) {
    append(pi, `Memory ${run}`);
    reads.push(await countRead(pi, () => pi.prompt("Go on.", readNewFile(pi, `Run${run}`, 200))));
  }
  await pi.compact();
  if (pi.options.parts !== false) await pi.command("/system-pin all");
  return { dropped, reads, told: pi.notices.join(" ").replace(/\s+/g, " ") };
}

for (const hosted of [CLAUDE, CLAUDE_ON_BEDROCK, CLAUDE_ON_PI_MESSAGES]) {
  Deno.test(`on ${hosted.api}, thinking that Claude drops is not taken for truncation`, since("1.9.0"), async () => {
    const { ours, alone } = await measureTwins(hosted, thinkThenRecall);
    assert.equal(ours.dropped.length, 5);
    assert(Math.min(...alone.reads) > 40_000, `pi alone read ${alone.reads}`);
    assert.doesNotMatch(ours.told, /old messages|truncat|losing history|got shorter/i);
    // Without a breakpoint of the client's, no prefix is saved just before a note.
    if (hosted !== CLAUDE_ON_PI_MESSAGES) assert(Math.max(...ours.reads) < 10_000, `we read ${ours.reads}`);
  });
}

/** A mode follows a long conversation, and ends. By default it has more calls than Claude or GPT looks back over. */
function endMode(calls = 24) {
  return async (pi) => {
    await readProject(pi);
    append(pi, "Plan");
    const inMode = await countRead(pi, () => pi.prompt("Plan.", ...Array.from({ length: calls }, () => call("work"))));
    pi.order({});
    const atEnd = await countRead(pi, () => pi.prompt("Do it."));
    const readings = [...pi.server.readings.values()];
    return { inMode, atEnd, readings, requests: pi.requests, refusals: pi.server.refusals };
  };
}

function assertReadFromNote({ inMode, atEnd, refusals }) {
  assert.deepEqual(refusals, []);
  assert(inMode < 3_000, `the mode took ${inMode} tokens`);
  assert(atEnd < 3_000, `its end took ${atEnd} tokens`);
}

for (const hosted of [CLAUDE, CLAUDE_4_8, CLAUDE_ON_BEDROCK, CLAUDE_ON_CHAT, GPT]) {
  Deno.test(`${hosted.model.name} on ${hosted.api} reads only from the note on when a mode ends`, async () => {
    const { ours, alone } = await measureTwins(hosted, endMode());
    assert(alone.atEnd > 35_000, `pi alone read ${alone.atEnd}`);
    assertReadFromNote(ours);
  });
}

Deno.test("on pi-messages, the end of a mode that Claude can look back over is read from the note on", async () => {
  const { ours, alone } = await measureTwins(CLAUDE_ON_PI_MESSAGES, endMode(4));
  assert(alone.inMode > 35_000, `pi alone read ${alone.inMode}`);
  assertReadFromNote(ours);
});

Deno.test("pi-messages has no field for a breakpoint, and a longer mode costs no more than with pi alone", async () => {
  const { ours, alone } = await measureTwins(CLAUDE_ON_PI_MESSAGES, endMode());
  assert(!ours.requests.some(({ raw }) => /cache_control|cachePoint|prompt_cache_breakpoint/.test(raw)));
  assert(ours.inMode + ours.atEnd <= alone.inMode + alone.atEnd);
});

/** pi-ai takes a key of this form for a subscription's. */
const SIGNED_IN = { "agent/auth.json": { local: { type: "api_key", key: "sk-ant-oat-none" } } };

const addsAutomatic = (pi) =>
  pi.on("before_provider_request", ({ payload }) => ({ ...payload, cache_control: { type: "ephemeral" } }));

const keepsOnlyAutomatic = (pi) =>
  pi.on("before_provider_request", ({ payload }) => {
    const json = JSON.stringify(payload, (key, value) => key === "cache_control" ? undefined : value);
    return { ...JSON.parse(json), cache_control: { type: "ephemeral" } };
  });

const keepsHeadForAnHour = (pi) =>
  pi.on("before_provider_request", ({ payload }) => {
    for (const block of [...payload.tools, ...payload.system]) {
      if (block.cache_control) block.cache_control = { type: "ephemeral", ttl: "1h" };
    }
  });

/** Each has its options, and the number of breakpoints in a request of pi alone. */
const LIMITS = {
  "OAuth's four breakpoints": [{ files: SIGNED_IN }, 4],
  "a top-level cache_control from another extension": [{ extensions: [addsAutomatic] }, 4],
  "no breakpoint but a top-level cache_control": [{ extensions: [keepsOnlyAutomatic] }, 1],
  "an hour for the head and five minutes for the rest": [{ extensions: [keepsHeadForAnHour] }, 3],
};

for (const [name, [options, count]] of Object.entries(LIMITS)) {
  Deno.test(`with ${name}, the note's breakpoint keeps to Claude's limits`, async () => {
    const { ours, alone } = await measureTwins({ ...CLAUDE, ...options }, endMode());
    assert.equal(countBreakpoints(alone.requests.at(-1).body), count);
    assert.deepEqual(alone.refusals, []);
    assertReadFromNote(ours);
  });
}

for (const hosted of [CLAUDE, CLAUDE_ON_BEDROCK]) {
  Deno.test(`on ${hosted.api}, the note's breakpoint lasts an hour if pi's do`, async () => {
    const { ours } = await measureTwins({ ...hosted, env: { PI_CACHE_RETENTION: "long" } }, endMode());
    assertReadFromNote(ours);
    assert(ours.readings.every(({ written, writtenLong }) => written > 0 && writtenLong === written));
  });
}

/** A user whose prompt was refused sends it once more. */
async function promptAndRetry(pi, ...steps) {
  await pi.prompt("Go on.", ...steps);
  if (pi.server.script.length > 0) await pi.prompt("Go on.");
}

/** Plays twelve prompts of two tool calls each, beside an extension that appends one of three texts in turn. */
async function rotate(pi) {
  const read = await countRead(pi, async () => {
    for (let run = 0; run < 12; run++) {
      append(pi, ["Build", "Style", "Tests"][run % 3]);
      await promptAndRetry(pi, readNewFile(pi, `A${run}`, 130), readNewFile(pi, `B${run}`, 130));
    }
  });
  return { read, refusals: pi.server.refusals };
}

Deno.test("GPT reads under 100,000 tokens for twelve prompts with three texts in rotation", async () => {
  const { ours, alone } = await measureTwins(GPT, rotate);
  assert(alone.read > 100_000, `pi alone read ${alone.read}`);
  assert.deepEqual(ours.refusals, []);
  assert(ours.read < 100_000, `we read ${ours.read}, and pi alone ${alone.read}`);
});

const WITHOUT_BREAKPOINTS = {
  "a ChatGPT subscription": [GPT_ON_CODEX, 0],
  "a gateway to GPT that refuses breakpoints": [refusing(GPT, GPT_BREAKPOINT), 1],
  "a gateway to Claude that refuses an added breakpoint": [refusing(CLAUDE, EARLIER_BREAKPOINT), 1],
  "GPT on Chat Completions": [GPT_ON_CHAT, 0],
  "pi-messages": [CLAUDE_ON_PI_MESSAGES, 0],
};

for (const [name, [hosted, mayRefuse]] of Object.entries(WITHOUT_BREAKPOINTS)) {
  Deno.test(`with ${name}, three texts in rotation cost no more than with pi alone`, async () => {
    const { ours, alone } = await measureTwins(hosted, rotate);
    assert.deepEqual(alone.refusals, []);
    assert(ours.refusals.length <= mayRefuse, `${ours.refusals.length} requests were refused`);
    assert(ours.read <= alone.read, `we read ${ours.read}, and pi alone ${alone.read}`);
  });
}

const GATEWAYS = {
  "GPT's field": refusing(GPT, GPT_BREAKPOINT),
  "an added breakpoint for Claude": refusing(CLAUDE, EARLIER_BREAKPOINT),
  "a fourth breakpoint for Claude": refusing(CLAUDE, FOURTH_BREAKPOINT),
};

const AFTER_REFUSAL = {
  "in one process": () => {},
  "across a restart": (pi) => pi.restart(),
  "in a new session": (pi) => pi.newSession(),
};

for (const [name, hosted] of Object.entries(GATEWAYS)) {
  for (const [when, interrupt] of Object.entries(AFTER_REFUSAL)) {
    Deno.test(`a gateway that refuses ${name} does not fail a prompt twice, ${when}`, async () => {
      await using pi = await start(hosted);
      await readProject(pi);
      append(pi, "Plan");
      await pi.prompt();
      assert.equal(pi.server.refusals.length, 1, "no breakpoint was tried");
      assert.match(pi.notices.join(), /cache breakpoint.*send the prompt again/);

      await interrupt(pi);
      await pi.prompt("Again.", readNewFile(pi, "Five", 750));
      for (const topic of ["Build", "Style"]) {
        append(pi, topic);
        const request = await pi.prompt();
        assert(request.text.includes(`${topic} 29`));
      }
      assert.equal(pi.server.refusals.length, 1, `${pi.server.refusals.length} requests were refused`);
    });
  }
}

const hasGptBreakpoint = ({ raw }) => raw.includes("prompt_cache_breakpoint");

/** Each has the status of an error that names no field, and says whether a breakpoint was taken before it. */
const ERRORS = {
  "an unexplained error at the first breakpoint ends them": { status: 400, wasTaken: false, goesOn: false },
  "a rejected request ends breakpoints, though one was taken": { status: 400, wasTaken: true, goesOn: false },
  "a server's error after a breakpoint was taken does not end them": { status: 500, wasTaken: true, goesOn: true },
  "an overloaded server does not end breakpoints": { status: 503, wasTaken: false, goesOn: true },
};

for (const [name, { status, wasTaken, goesOn }] of Object.entries(ERRORS)) {
  Deno.test(name, async () => {
    await using pi = await start({ ...GPT, settings: { retry: { enabled: false, provider: { maxRetries: 0 } } } });
    await pi.prompt("Read.", readNewFile(pi, "One", 750));
    append(pi, "Plan");
    if (wasTaken) await pi.prompt();
    assert(hasGptBreakpoint(await pi.prompt("Fail.", { status })));
    assert.equal(hasGptBreakpoint(await pi.prompt()), goesOn);
  });
}

Deno.test("a week after a refusal, a breakpoint is tried again", EMBEDDED_ONLY, async () => {
  await using pi = await start(GPT);
  await pi.prompt("Read.", readNewFile(pi, "One", 750));
  append(pi, "Plan");
  await pi.prompt("Fail.", { status: 400 });
  skip(pi, 6 * 24 * 3_600);
  assert(!hasGptBreakpoint(await pi.prompt()));
  skip(pi, 2 * 24 * 3_600);
  assert(hasGptBreakpoint(await pi.prompt()));
});

Deno.test("GPT gets no breakpoint when the user has switched its cache off", async () => {
  const switchesOff = (pi) =>
    pi.on("before_provider_request", ({ payload }) => ({ ...payload, prompt_cache_options: { mode: "explicit" } }));
  await using pi = await start({ ...GPT, extensions: [switchesOff] });
  await pi.prompt("Read.", readNewFile(pi, "One", 750));
  append(pi, "Plan");
  const request = await pi.prompt();
  assert(request.newest.includes("Plan 29"), "no note was sent");
  assert(!hasGptBreakpoint(request));
});

Deno.test("GPT's breakpoint is not reported as a change, in one process or across a restart", async () => {
  await using pi = await start(GPT);
  await pi.prompt("Read.", readNewFile(pi, "One", 750));
  const topics = [];
  for (const interrupt of [() => {}, () => pi.restart(), () => {}]) {
    await interrupt();
    topics.push(`# Topic ${topics.length}\nMind it.`);
    pi.order({ force: `$PROMPT\n\n${topics.join("\n\n")}` });
    assert(hasGptBreakpoint(await pi.prompt("Read.", readNewFile(pi, `File${topics.length}`, 750))));
  }
  assert.deepEqual(pi.saved("break"), []);
});

Deno.test("after an expiry, Gemini through OpenRouter is priced as input, and not by its fee for storage", async () => {
  await using pi = await start(GEMINI_ON_OPENROUTER);
  for (let round = 0; round < 4; round++) await readProject(pi);
  await pause(pi, 3_600);
  await pi.until("showing a price", () => readFooter(pi)?.includes("$"));
  const [, shown] = readFooter(pi).match(/\$([\d.]+\d)/);
  const read = await countRead(pi, () => pi.prompt());
  assertNear(Number(shown), read * GEMINI_ON_OPENROUTER.model.cost.input / 1e6);
});

const onToolResult = ({ items }) =>
  items.some(({ type, output }) => type === "function_call_output" && Array.isArray(output));

const ODD_REFUSALS = {
  "in words that pi retries": [GPT, GPT_BREAKPOINT[1], { status: 400, error: "Provider returned error" }],
  "with a 500": [CLAUDE, EARLIER_BREAKPOINT[1], { status: 500, error: "upstream request failed" }],
  "only on a tool result": [GPT, onToolResult, { status: 400, error: "output: Input should be a valid string" }],
};

for (const [how, [hosted, refuses, refusal]] of Object.entries(ODD_REFUSALS)) {
  Deno.test(`a gateway that refuses a breakpoint ${how} does so once`, async () => {
    let refusedCount = 0;
    const intercept = (request) => refuses(request) && ++refusedCount && refusal;
    const settings = { retry: { enabled: false, provider: { maxRetries: 0 } } };
    await using pi = await start({ ...hosted, server: { ...hosted.server, intercept }, settings });
    await pi.prompt(lines(600));
    for (let run = 0; run < 7; run++) {
      pi.order({ force: `$PROMPT\n\n${lines(5, `Memory ${run}`)}` });
      await pi.prompt("Go on.", readNewFile(pi, `File${run}`, 100));
      pi.server.script.length = 0;
    }
    assert.equal(refusedCount, 1);
  });
}
