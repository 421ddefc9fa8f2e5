// Ollama sends no `Server` header, so at an address of the user's choice it is known only by being asked.

import assert from "node:assert/strict";
import { ollama } from "../support/ollama.ts";
import { call, start, UNPRICED } from "../support/pi.ts";
import { kindsIn, warnings } from "../support/report.ts";
import { lines } from "../support/samples.ts";

const OPTIONS = { server: ollama({ window: 5000 }), model: UNPRICED };

async function assertBlamesServer(pi) {
  assert.match(warnings(pi).join(), /server truncates history.*losing history/);
  assert.doesNotMatch(warnings(pi).join(), /prompt got shorter/);
  assert.deepEqual([...new Set(await kindsIn(pi))], ["truncated"]);
}

Deno.test("a prompt that Ollama has truncated is blamed on the server", async () => {
  await using pi = await start(OPTIONS);
  for (let run = 0; run < 5; run++) await pi.prompt(lines(100, `Run ${run}`));
  await assertBlamesServer(pi);
});

Deno.test("Ollama is blamed for truncation in a session's first run too", async () => {
  await using pi = await start(OPTIONS);
  const read = (name) => call("read", { path: pi.box.write(`${name}.txt`, lines(100, name)) });
  await pi.prompt("Read the files.", ...["a", "b", "c", "d", "e", "f", "g", "h"].map(read));
  await assertBlamesServer(pi);
});
