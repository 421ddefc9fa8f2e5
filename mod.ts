import { type ExtensionAPI, SettingsManager, VERSION } from "@earendil-works/pi-coding-agent";
import { checkCompatibility } from "./lib/compat.ts";
import { abilitiesOf } from "./lib/models.ts";
import { Notices } from "./lib/notices.ts";
import { registerPin } from "./lib/pin/index.ts";
import { parseSettings } from "./lib/settings.ts";
import { registerTrim } from "./lib/trim/index.ts";

export default function systemPin(pi: ExtensionAPI): void {
  const notices = new Notices();
  const { runs, flaps, warning } = checkCompatibility(VERSION);
  pi.on("session_start", ({ reason }, ctx) => {
    if (warning && reason !== "reload") notices.once(ctx, warning);
  });
  if (!runs) return;

  const settings: Record<string, unknown> = { ...SettingsManager.create(".").getGlobalSettings() };
  const { on, warnings } = parseSettings(settings.systemPin);
  pi.on("session_start", ({ reason }, ctx) => {
    for (const text of warnings) notices.once(ctx, text);
    if (on.pin && !flaps && !on.trim && !on.keep && !on.report && reason !== "reload") {
      notices.once(
        ctx,
        `pi ${VERSION} does not need pin, and no other part is on. You can remove the package.`,
        "info",
      );
    }
  });

  if (on.trim && (on.pin || !flaps)) registerTrim(pi, notices, (ctx) => abilitiesOf(ctx.model).patches);
  if (on.pin && flaps) registerPin(pi, notices);
}
