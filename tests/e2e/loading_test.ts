import assert from "node:assert/strict";
import { breaks, Pi, start } from "../support/pi.ts";
import { OWN_VERSIONS, TOO_OLD, VERSIONS } from "../support/versions.ts";

Deno.test("a wrong setting gets one warning each, in a file with a BOM and CRLF, and the rest applies", async () => {
  await using pi = new Pi({ settings: { systemPin: { kep: false, pin: "no", trim: false } } });
  const settings = JSON.stringify(JSON.parse(pi.box.read("agent/settings.json")), null, 2);
  pi.box.write("agent/settings.json", "\ufeff" + settings.replaceAll("\n", "\r\n"));
  await pi.open();
  assert.match((await pi.prompt()).system, /Pi documentation/);
  assert.deepEqual(pi.notices.map((text) => text.match(/"(.*?)"/)[1]), ["systemPin.kep", "systemPin.pin"]);
});

Deno.test("on a line that is not listed, the package warns once and runs on", async () => {
  await using pi = new Pi({ parts: false });
  pi.options.extensions = [pi.box.copyCheckout()];
  pi.box.write("clone/pi-compat.json", { fixedIn: "1.2.0", lines: [] });
  await pi.open();
  await pi.reload();
  assert.match((await pi.prompt()).system, /<name>pi-docs</);
  assert.equal(pi.notices.length, 1);
  assert.match(pi.notices[0], /Not tested on pi/);
});

Deno.test(`on pi ${TOO_OLD} the package says so once and does nothing`, OWN_VERSIONS, async () => {
  await using pi = await start({ version: TOO_OLD });
  assert.match((await pi.prompt()).system, /Pi documentation/);
  await pi.reload();
  assert.deepEqual(pi.notices, [`system-pin: Doing nothing: this needs pi 0.87.0 or later, got ${TOO_OLD}.`]);
  assert(!pi.entries.some((entry) => entry.type === "custom"));
});

for (const version of VERSIONS) {
  Deno.test(`on pi ${version}, a project's setting overrides the global one, and a near miss is named`, async () => {
    await using pi = await start({
      version,
      settings: { "systemPin": { trim: false, keep: false }, "system-pin": {} },
      files: { "project/.pi/settings.json": { systemPin: { keep: true, report: false } } },
      args: ["--approve"],
    });
    assert.deepEqual(pi.notices, ['system-pin: Ignoring the setting "system-pin": it is spelled "systemPin".']);
    const { parts } = JSON.parse(await pi.command("/system-pin json"));
    const { trim, keep, report } = parts;
    assert.deepEqual({ trim, keep, report }, { trim: "off", keep: "on", report: "off" });
  });

  Deno.test(`on pi ${version}, a second copy does nothing and says so once`, async () => {
    await using pi = new Pi({ version });
    pi.options.extensions = [pi.box.copyCheckout()];
    await pi.open();
    await pi.prompt();
    await pi.reload();
    pi.order({ sections: { clock: "Noon." } });
    await pi.prompt();
    assert.equal((await pi.prompt()).text.split("<clock>").length, 2);
    assert.deepEqual(breaks(pi.requests), []);
    assert.equal(pi.saved("layout").length, 2);
    assert.equal(pi.notices.length, 1);
    assert.match(pi.notices[0], /loaded twice/);
    assert.match(await pi.command("/system-pin"), /with 1 note/);
  });
}
