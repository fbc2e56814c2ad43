// Formats numbers and names for display.

/** Plotly reads tags and entities in every label, so all text from a file goes through here. */
const escapeHtml = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const twoDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 2 });

/** 950, 12.3k, 4.56M; with a unit, 224 GFLOP/s. */
function scaled(value, unit = "") {
  const rounded = Number(value.toPrecision(3));
  const power = Math.min(Math.max(Math.floor(Math.log10(rounded) / 3), 0), 6);
  return threeDigits.format(rounded / 1000 ** power) + (unit && " ") + " kMGTPE"[power].trim() + unit;
}

const percent = (fraction) => `${(fraction < 0.995 ? twoDigits : threeDigits).format(100 * fraction)}%`;
const times = (ratio) => `${threeDigits.format(ratio)}×`;
const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
const listed = (words) => new Intl.ListFormat("en-GB").format(words);
/** Leaves out the middle, as names that start alike tend to differ at their ends. */
const shortened = (text, limit) => (text.length > limit ? `${text.slice(0, limit / 2 - 1)}…${text.slice(-limit / 2)}` : text);
/** Breaks plain text into lines for Plotly or SVG. */
const wrapped = (text, letters) => (text.match(new RegExp(`\\S.{0,${letters - 1}}(?=\\s|$)|\\S{${letters}}`, "g")) ?? []).map(escapeHtml);

/** Lines of plain text as one tooltip; empty ones are left out, and a case's label breaks after a slash. */
function tooltip(label, ...lines) {
  const name = escapeHtml(label).replace(/(.{36,}?\/)/g, "$1<br>");
  return [`<b>${name}</b>`, ...lines.filter(Boolean).map(escapeHtml)].join("<br>");
}
