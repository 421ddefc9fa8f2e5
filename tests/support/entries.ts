// Small builders for pi's messages and entries.

export const patch = (timestamp, sections, rest = {}) => ({
  role: "system",
  content: "",
  sections,
  ...rest,
  timestamp,
});
export const user = (timestamp, text = "hi") => ({ role: "user", content: [{ type: "text", text }], timestamp });
export const tool = (name, description = name) => ({ name, description, parameters: { type: "object" } });
export const custom = (kind, data) => ({ type: "custom", customType: `system-pin.${kind}`, data });

export function assistant(timestamp, { input = 0, cacheRead = 0, cacheWrite = 0, ...rest } = {}) {
  const cost = { input: input * 3e-6, cacheRead: cacheRead * 3e-7, cacheWrite: cacheWrite * 4e-6 };
  const usage = { input, cacheRead, cacheWrite, output: 1, cost };
  const content = [{ type: "text", text: "ok" }];
  return { role: "assistant", content, provider: "p", model: "m", stopReason: "stop", usage, timestamp, ...rest };
}

export const result = (timestamp, toolName, text = "done", rest = {}) => ({
  role: "toolResult",
  toolName,
  content: [{ type: "text", text }],
  timestamp,
  ...rest,
});

/** The same reply from a model without prices. */
export const unpriced = (reply) => ({
  ...reply,
  usage: { ...reply.usage, cost: { input: 0, cacheRead: 0, cacheWrite: 0 } },
});

/** Chains messages and entries into a branch. */
export function branchOf(...items) {
  return items.map((item, i) => ({
    id: `e${i}`,
    parentId: i ? `e${i - 1}` : null,
    timestamp: new Date(item.timestamp ?? 0).toISOString(),
    ...item.role ? { type: "message", message: item } : item,
  }));
}

export function deepFreeze(value) {
  if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}
