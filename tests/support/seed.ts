/** Options for a property test. `SEED` picks other cases, and `RUNS` how many. */
export function seeded(numRuns: number): { seed: number; numRuns: number } {
  return { seed: Number(Deno.env.get("SEED") ?? 1), numRuns: Number(Deno.env.get("RUNS") ?? numRuns) };
}
