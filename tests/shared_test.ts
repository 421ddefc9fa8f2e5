import assert from "node:assert/strict";
import { checkCompatibility } from "../lib/pi/compat.ts";
import { Notices } from "../lib/pi/notices.ts";
import { splitSections } from "../lib/session/sections.ts";
import { parseSettings } from "../lib/pi/settings.ts";

Deno.test("only what the user has set is a switch", () => {
  assert.deepEqual(parseSettings({ theme: "dark" }), { switches: {}, warnings: [] });
  assert.deepEqual(parseSettings({ systemPin: { keep: false, pin: true } }).switches, { keep: false, pin: true });
});

Deno.test("a near miss of the setting's name is named", () => {
  for (const key of ["system-pin", "system_pin", "SystemPin", "systempin", "pi-system-pin"]) {
    const warnings = [`Ignoring the setting "${key}": it is spelled "systemPin".`];
    assert.deepEqual(parseSettings({ [key]: { keep: false } }), { switches: {}, warnings });
  }
});

Deno.test("a wrong setting is named and changes nothing", () => {
  for (
    const [value, named] of [
      [{ kep: false }, /"systemPin.kep": the switches are/],
      [{ keep: "false" }, /"systemPin.keep": expected true or false, got "false"/],
      [false, /"systemPin": expected an object.*got false/],
      [null, /got null/],
      [["keep"], /got \["keep"\]/],
    ]
  ) {
    const { switches, warnings } = parseSettings({ systemPin: value });
    assert.deepEqual(switches, {});
    assert.equal(warnings.length, 1);
    assert.match(warnings[0], named);
  }
});

Deno.test("versions compare by number", () => {
  assert.deepEqual(checkCompatibility("1.10.7"), { runs: true, flaps: false });
  assert.deepEqual(checkCompatibility("1.0.3"), { runs: true, flaps: true });
  assert.equal(checkCompatibility("1.1.9").flaps, true);
  assert.equal(checkCompatibility("1.2.0").flaps, false);
  assert.equal(checkCompatibility("0.86.1").runs, false);
  assert.equal(checkCompatibility("7.0.0").runs, true);
  assert.match(checkCompatibility("7.0.0").warning, /Not tested on pi 7.0.0/);
});

Deno.test("a failing handler returns nothing and is reported once, as text", async () => {
  const shown = [];
  const ctx = { hasUI: true, ui: { notify: (text) => shown.push(text) } };
  const notices = new Notices();
  const handler = (n) => notices.attempt(ctx, "do it", () => Promise.reject(new Error(`bad\x1b[2J ${n}`)));
  assert.equal(await handler(1), undefined);
  assert.equal(await handler(2), undefined);
  assert.deepEqual(shown, ["system-pin: Cannot do it: bad\\u001b[2J 1. pi goes on as it would alone."]);
});

Deno.test("a prompt splits at its top-level tags only", () => {
  const prompt = "Hello\n\n<a>\n<b>\nin a\n</b>\n</a>\n\n<open>\n\n<a>\r\nagain\r\n</a> tail";
  assert.deepEqual([...splitSections(prompt)], [
    ["preamble", "Hello"],
    ["a", "<b>\nin a\n</b>"],
    ["a #2", "again"],
    ["", "<open>\n\ntail"],
  ]);
});
