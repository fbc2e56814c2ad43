// What all charts share: colours, axes, points and labels.

const textColour = "#1f2933";
const mutedColour = "#616e7c";
const gridLine = "#edf0f3";
const axisColour = "#c4ccd4";

// Okabe and Ito's colours for categorical values, and viridis for ordered ones. Both stay distinct with
// the common kinds of colour blindness.
const distinctColours = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555", "#f0e442"];
const orderedColours =
  ["#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#e6d520"];
const distinctColour = (index) => distinctColours[index % distinctColours.length];
const platformColour = (platform) => distinctColour(platform.index);
const platformSeries = (platform, results) => ({ name: shortened(platform.name, 60), colour: platformColour(platform), results });

const maxPoints = 3000;
const legendAbove = { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" };

const axis = (title, more = {}) => ({
  title: { text: title, standoff: 10 },
  gridcolor: gridLine,
  linecolor: axisColour,
  showline: true,
  zeroline: false,
  ticks: "outside",
  ticklen: 4,
  tickcolor: axisColour,
  automargin: true,
  ...more,
});

function logAxis(title, values, more = {}) {
  const low = Math.log10(values.reduce((a, b) => Math.min(a, b)));
  const high = Math.log10(values.reduce((a, b) => Math.max(a, b)));
  const span = high - low;
  const margin = Math.max(0.06 * span, 0.02) + (span === 0 ? 0.4 : 0);
  const dtick = span > 3 ? Math.ceil(span / 9) : span > 0.7 || span === 0 ? "D2" : undefined;
  const range = [low - margin, high + margin];
  const tickformat = range[0] < 0 || range[1] < 4 ? ",~r" : "~s";  // 0.5 and 2,000, or else 20k
  return axis(title, { type: "log", range, dtick, tickformat, ...more });
}

/** A logarithmic axis with its ticks at the values that were measured. */
function sweptAxis(title, values) {
  const levels = [...new Set(values)];
  const ticks = levels.length <= 12 ? { tickvals: levels, ticktext: levels.map(String), dtick: undefined } : {};
  return logAxis(title, levels, ticks);
}

/** Ticks for at most `most` of the names, evenly spaced. */
function namedTicks(names, most) {
  const stride = Math.ceil(names.length / most);
  const tickvals = [...names.keys()].filter((index) => index % stride === 0);
  return { tickvals, ticktext: tickvals.map((index) => escapeHtml(names[index] ?? "none")) };
}

/** An axis whose indices 0, 1, ... carry names, so that Plotly never takes a name for a number or a date. */
function namedAxis(title, names, more = {}) {
  return axis(title, { names, ...namedTicks(names, 30), showgrid: false, showline: false, ticks: "", ticklabelstandoff: 4, ...more });
}

const dotted = { color: mutedColour, width: 1, dash: "dot" };
const horizontalLine = (y) => ({ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: dotted });
const verticalLine = (x) => ({ type: "line", yref: "paper", x0: x, x1: x, y0: 0, y1: 1, line: dotted });

/** The y axis of horizontal bars, with the first name at the top. */
const barAxis = (names) => namedAxis("", names, { range: [names.length - 0.5, -0.5] });

/** Lets the reader choose a key, and sorts the results into at most nine coloured series by its value. */
function colouredSeries(results, choose, excluded = "") {
  const keys = varyingKeys(results).filter(({ key }) => key !== excluded);
  const preferred = keys.find((column) => namesModel(column) || column.key === "batch");
  const column = choose("colour", "Colour by", keys, ({ key }) => key, preferred);
  if (!column) return { series: [{ name: "", colour: distinctColours[0], results }], legend: {} };

  const levels = levelsOf(results, column);
  const width = Math.ceil(levels.length / orderedColours.length);
  const count = Math.ceil(levels.length / width);
  const indices = new Map(levels.map((level, index) => [level, Math.floor(index / width)]));
  const members = groupBy(results, (result) => indices.get(valueOf(result, column)));
  const series = Array.from({ length: count }, (_, index) => {
    const own = levels.slice(index * width, (index + 1) * width).map((level) => level ?? "none");
    const shade = orderedColours[Math.round((index * (orderedColours.length - 1)) / (count - 1))];
    return {
      name: own.length > 1 ? `${own[0]}–${own.at(-1)}` : String(own[0]),
      colour: column.isChoice || count === 2 ? distinctColour(index) : shade,
      results: members.get(index),
    };
  });
  const labelled = namesModel(column) && results[0].group.realWorld && results.length === count;  // each point has its name beside it
  return { series: labelled ? series.map((each) => ({ ...each, name: "" })) : series, legend: { title: { text: column.key } } };
}

/** A trace with a point for each result of a series. */
function points({ name, colour, results }, total, x, y, describe) {
  const dense = total > 200;
  return {
    type: "scatter",
    mode: "markers",
    name: escapeHtml(name),
    showlegend: name !== "",
    x: results.map(x),
    y: results.map(y),
    hovertext: results.map(describe),
    hoverinfo: "text",
    marker: { color: colour, size: dense ? 5 : 9, opacity: dense ? 0.75 : 0.9, line: { color: "#fff", width: dense ? 0 : 0.5 } },
  };
}

const describeResult = (result) =>
  tooltip(
    result.label,
    `${threeDigits.format(result.stepMs)} ms a step, ${scaled(result.rate)} ${result.group.unit}/s`,
    result.gflops && scaled(1e9 * result.gflops, "FLOP/s") + (result.utilisation ? `, ${percent(result.utilisation)} of peak` : ""),
    result.intensity && `${threeDigits.format(result.intensity)} FLOP/byte`,
  );
