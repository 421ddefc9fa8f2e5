import { formatCount } from "./table.ts";

export interface Pair {
  name: string;
  alone: number;
  ours: number;
}

const [WIDTH, TOP, ROW, BAR] = [720, 52, 50, 17];
const [BARS_LEFT, BARS_WIDTH] = [180, 380];

/** Two bars for each scenario, as SVG. Each pair is scaled to its own longer bar. */
export function drawChart(pairs: Pair[]): string {
  const rows = pairs.flatMap(({ name, alone, ours }, index) => {
    const top = TOP + index * ROW;
    const bar = (y: number, tokens: number, who: string, color: string): string[] => {
      const width = Math.ceil(BARS_WIDTH * tokens / Math.max(alone, ours));
      return [
        `<rect x="${BARS_LEFT}" y="${y}" width="${width}" height="${BAR}" fill="${color}" />`,
        `<text x="${BARS_LEFT + width + 6}" y="${y + 13}">${formatCount(tokens)} ${who}</text>`,
      ];
    };
    return [
      `<text x="16" y="${top + BAR + 5}">${name}</text>`,
      ...bar(top, alone, "pi alone", "#9aa4af"),
      ...bar(top + BAR + 2, ours, "system-pin", "#0969da"),
    ];
  });
  const title = "Tokens read after the first request (each pair to its own scale)";
  const shapes = [
    `<rect width="100%" height="100%" fill="white" />`,
    `<text x="16" y="28" font-weight="bold">${title}</text>`,
    ...rows,
  ];
  const size = `viewBox="0 0 ${WIDTH} ${TOP + pairs.length * ROW}" width="${WIDTH}"`;
  const body = shapes.map((shape) => `  ${shape}\n`).join("");
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13">\n${body}</svg>\n`;
}
