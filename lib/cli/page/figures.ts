/** An estimate gets a tilde, as it does in `/system-pin`. */
export function formatDollars(dollars: number, estimated = false): string {
  if (dollars > 0 && dollars < 0.005) return "<$0.01";
  const amount = dollars.toLocaleString("en", { style: "currency", currency: "USD" });
  return estimated ? `~${amount}` : amount;
}

export function formatPercent(part: number, whole: number): string {
  const percent = Math.round(100 * part / whole);
  return percent === 0 && part > 0 ? "<1%" : `${percent}%`;
}
