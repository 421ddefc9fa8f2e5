// An extension that sets pi's clock forward by the milliseconds in a file, so that a replay need not really wait.

import { readFileSync } from "node:fs";
import process from "node:process";

export default function clock(): void {
  const realNow = Date.now;
  Date.now = () => realNow() + Number(readFileSync(process.env.SKIPPED_MS_FILE!, "utf8"));
  globalThis.Date = new Proxy(Date, {
    construct: (RealDate, args) => Reflect.construct(RealDate, args.length > 0 ? args : [Date.now()]),
  });
}
