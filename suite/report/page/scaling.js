// Speed against batch size, thread count and time.

const maxLines = 120;

/** A trace with a line through each list of results. */
function lines({ name, colour }, lists, total, x, y, describe) {
  const along = (value) => lists.flatMap((list) => [...list.map(value), null]);
  const dense = total > 24;
  return {
    type: "scatter", mode: "lines+markers", name: escapeHtml(name), showlegend: name !== "",
    x: along(x), y: along(y), hovertext: along(describe), hoverinfo: "text", opacity: dense ? 0.6 : 1,
    line: { color: colour, width: dense ? 1 : 1.75 }, marker: { size: dense ? 3 : 6 },
  };
}

/** One line for each list, coloured by a key that the reader chooses. */
function colouredLines(all, choose, x, y, describe, excluded) {
  const shown = new Map(subsample(all, maxLines).map((list) => [list[0], list]));
  const { series, legend } = colouredSeries([...shown.keys()], choose, excluded);
  const traces = series.map((each) => lines(each, each.results.map((first) => shown.get(first)), shown.size, x, y, describe));
  return { traces, legend, results: [...shown.values()].flat(), note: subsampleNote([...shown], all, "line") };
}

function batchScaling({ group, platform }, choose) {
  const others = group.keys.filter(({ key }) => key !== "batch");
  const models = groupBy(timedOf(group, platform), (result) => others.map((column) => valueOf(result, column)).join());
  const lists = [...models.values()].filter((list) => list.length > 1).map((list) => list.sort((a, b) => a.batch - b.batch));
  if (lists.length === 0) return null;
  const [batchOf, rateOf] = [(result) => result.batch, (result) => result.rate];
  const { traces, legend, results, note } = colouredLines(lists, choose, batchOf, rateOf, describeResult, "batch");
  return {
    traces,
    layout: { xaxis: sweptAxis("Batch", results.map(batchOf)), yaxis: logAxis(`Throughput (${group.unit}/s)`, results.map(rateOf)), legend },
    caption: `Each line is one model. Where it levels off, a larger batch gives no more throughput.${note}`,
  };
}

function threadScaling({ group, platform }, choose) {
  const threadVariants = data.platforms.filter((each) => each.threadGroup === platform.threadGroup && each.threads && group.byPlatform.has(each));
  if (threadVariants.length < 2) return null;
  threadVariants.sort((a, b) => a.threads - b.threads);
  const lists = [...groupBy(threadVariants.flatMap((each) => speedupsOf(group, each, threadVariants[0])), (result) => result.workload).values()]
    .filter((list) => list.length > 1);
  if (lists.length === 0) return null;
  const threadsOf = (result) => result.platform.threads;
  const { traces, legend, results, note } = colouredLines(lists, choose, threadsOf, speedupOf, describeSpeedup);
  const counts = threadVariants.map((each) => each.threads);
  const ideal = {
    type: "scatter", mode: "lines", name: "linear", x: counts, y: counts.map((count) => count / counts[0]),
    hoverinfo: "skip", showlegend: false, line: { color: textColour, width: 1.25, dash: "dash" },
  };
  const yaxis = speedupAxis([...results.map(speedupOf), ...ideal.y], `Speedup over ${counted(counts[0], "thread")} (×)`);
  return {
    traces: [...traces, ideal],
    layout: { xaxis: sweptAxis("Threads", counts), yaxis, legend },
    caption: `Each line is one case; the dashed one is linear scaling.${note}`,
  };
}

function trendChart({ group, platform }) {
  const runs = group.trends.find((trend) => trend.trendGroup === platform.trendGroup)?.points;
  if (!runs) return null;
  const x = runs.map(({ time }) => time.replace(/Z$/, ""));
  const along = (name, more) => ({ type: "scatter", mode: "lines", x, y: runs.map((run) => run[name]), showlegend: false, hoverinfo: "skip", ...more });
  const describe = (run) => tooltip(run.time, run.run, run.versions, `${times(run.speed)} over ${counted(run.cases, "case")}`);
  const upgrades = [...runs.keys()].filter((i) => i > 0 && runs[i].versions !== runs[i - 1].versions);
  const mark = (i) => ({ ...horizontalLine(1), xref: "x", yref: "paper", x0: x[i], x1: x[i], y0: 0 });
  const label = (i) => ({
    x: x[i], y: 1, yref: "paper", yanchor: "top", xanchor: "right", textangle: -90, showarrow: false,
    text: escapeHtml(shortened(runs[i].versions, 36)), font: { size: 11, color: mutedColour },
  });
  const speeds = runs.flatMap(({ low, speed, high }) => [low, speed, high]);
  const yaxis = speedupAxis(speeds, "Speed relative to the first run (×)");
  return {
    traces: [
      along("low", { line: { width: 0 } }),
      along("high", { line: { width: 0 }, fill: "tonexty", fillcolor: "rgba(0,114,178,0.14)" }),
      along("speed", { name: "speed", mode: "lines+markers", line: { color: distinctColours[0] }, hovertext: runs.map(describe), hoverinfo: "text" }),
    ],
    layout: { xaxis: axis("Time (UTC)", { type: "date" }), yaxis, shapes: [horizontalLine(1), ...upgrades.map(mark)], annotations: upgrades.map(label) },
    caption:
      "The geometric mean over the cases, each against its own first timing; the band contains the middle 80% of them." +
      (upgrades.length > 0 ? " Vertical lines mark a new library or driver." : ""),
  };
}
