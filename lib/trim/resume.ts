import { installIdIn } from "./file.ts";
import { findListedPath, SKILL_NAME } from "./skill.ts";

/** The warning for a session whose recorded prompt lists our skill somewhere else than `filePath`. */
export function describeMove(recordedPrompt: string, filePath: string, losesCache: boolean): string | undefined {
  const recordedPath = findListedPath(recordedPrompt);
  if (!recordedPath || recordedPath === filePath) return undefined;
  const [was, is] = [installIdIn(recordedPath), installIdIn(filePath)];
  if (!was) return undefined;
  const move = was === is
    ? `This session lists the ${SKILL_NAME} skill at "${recordedPath}", and it is now at "${filePath}".`
    : `This session was recorded under ${was} and now runs under ${is}, which has its own ${SKILL_NAME} skill.`;
  return `${move} ${losesCache ? "The next prompt re-reads the conversation once." : "The model will be told."}`;
}
