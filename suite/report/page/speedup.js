// The speedup of one platform over another.

const paramsOf = (result) => result.params;
const speedupOf = (result) => result.speedup;
const speedupAxis = (speedups, title = "Speedup (×)") => logAxis(title, [...speedups, 1.05, 1 / 1.05]);

const describeSpeedup = (result) =>
  tooltip(
    caseId(result),
    `${times(result.speedup)}: ${threeDigits.format(result.stepMs)} ms against ${threeDigits.format(result.baselineMs)} ms`,
    result.params && `${scaled(result.params)} parameters`,
    result.unverified && "Unverified",
  );

function speedupSummary(results, platform) {
  const faster = results.filter((result) => result.speedup > 1).length;
  const unverified = results.filter((result) => result.unverified).length;
  return `Above the dotted line ${platform.name} is faster: in ${faster.toLocaleString("en-US")} of ` +
    `${counted(results.length, "case")}. The geometric mean is ${times(geometricMean(results.map(speedupOf)))}.` +
    (unverified > 0 ? ` Unverified: ${counted(unverified, "case")}.` : "");
}

function speedupChart({ group, platform, baseline }, choose) {
  const all = speedupsOf(group, platform, baseline).filter(paramsOf);
  if (all.length === 0) return null;
  const shown = subsample(all, maxPoints);
  const real = speedupsOf(realWorldGroupFor(group), platform, baseline).filter(paramsOf);
  const xaxis = logAxis("Parameters", [...shown, ...real].map(paramsOf));
  const yaxis = speedupAxis([...shown, ...real].map(speedupOf));
  const { series, legend } = colouredSeries(shown, choose);
  const named = modelLabels(real, shown, { x: paramsOf, y: speedupOf, describe: describeSpeedup, xaxis, yaxis });
  return {
    traces: [...series.map((each) => points(each, shown.length, paramsOf, speedupOf, describeSpeedup)), ...named.traces],
    layout: { xaxis, yaxis, legend, shapes: [horizontalLine(1)] },
    annotate: named.annotate,
    caption: speedupSummary(all, platform) + subsampleNote(shown, all, "point") + named.note,
  };
}

function speedupBoxes({ platform, baseline }) {
  const boxes = data.groups
    .map((group) => ({ group, results: speedupsOf(group, platform, baseline) }))
    .filter(({ results }) => results.length > 0);
  if (boxes.length === 0) return null;
  const traces = boxes.map(({ results }, index) => {
    const dotted = results.length <= 200;
    return {
      type: "box", orientation: "h", y0: index, x: results.map(speedupOf), width: 0.5, showlegend: false,
      boxpoints: dotted && "all", pointpos: 0, jitter: 0.5, hoveron: dotted ? "points" : "boxes",
      hovertext: dotted ? results.map(describeSpeedup) : "", hoverinfo: dotted ? "text" : "x",
      marker: { color: distinctColours[0], size: 5, opacity: 0.55 }, line: { color: distinctColours[0], width: 1.5 },
      fillcolor: "#e3eff7",
    };
  });
  const all = boxes.flatMap(({ results }) => results);
  const names = boxes.map(({ group, results }) => `${group.title} (${results.length.toLocaleString("en-US")})`);
  const even = { ...horizontalLine(1), xref: "x", yref: "paper", x0: 1, y0: 0 };
  return {
    traces,
    height: 110 + 46 * boxes.length,
    layout: { xaxis: speedupAxis(all.map(speedupOf)), yaxis: namedAxis("", names, { range: [boxes.length - 0.5, -0.5] }), shapes: [even] },
    caption: `Boxes span the middle half of the cases, with a line at the median. ${speedupSummary(all, platform).replace("Above", "Right of")}`,
  };
}
