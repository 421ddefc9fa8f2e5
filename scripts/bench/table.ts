import process from "node:process";

export const formatCount = (count: number): string => count.toLocaleString("en");

/** Prints a Markdown table, which can go into docs/benchmarks.md as it is. */
export function printTable(header: string[], rows: string[][]): void {
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column].length)));
  const lines = [header, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`);
  console.log(`\n${lines.join("\n")}`);
}

/** The text of a figure that has a target. A miss is marked, and fails the run. */
export function judge(figure: string, met: boolean): string {
  if (!met) process.exitCode = 1;
  return met ? figure : `${figure} MISSED`;
}

export function median(numbers: number[]): number {
  return numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
}
