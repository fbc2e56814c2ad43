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
  const fewest = data.platforms[platform.fewestThreads];
  const pairs = group.pairs.filter((pair) => pair.baseline === fewest && pair.platform.fewestThreads === fewest.index);
  const speedups = groupBy(pairs.flatMap((pair) => speedupsOf(group, pair)), (result) => result.workload);
  const lists = [...speedups].map(([workload, own]) => [{ ...resultAt(group, fewest.index, workload), speedup: 1 }, ...own]);
  if (lists.length === 0) return null;
  const threadsOf = (result) => result.platform.threads;
  const { traces, legend, results, note } = colouredLines(lists, choose, threadsOf, speedupOf, describeSpeedup);
  const counts = [fewest, ...pairs.map((pair) => pair.platform)].map((each) => each.threads);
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

const trendOf = (platform, group) => data.trends.find((each) => each.history === platform.history && each.group === (group?.index ?? null));

/** Of one group, or else of all cases. */
function trendChart({ group, platform }) {
  const trend = trendOf(platform, group);
  if (!trend) return null;
  const runs = trend.points;
  const x = runs.map(({ time }) => time.replace(/Z$/, ""));
  const color = platformColour(platform);
  const along = (name, more) => ({ type: "scatter", mode: "lines", name, x, y: runs.map((run) => run[name]), showlegend: false, hoverinfo: "skip", ...more });
  const describe = (run) => tooltip(run.time, run.run, `${times(run.speed)} over ${counted(run.cases, "case")}`, ...run.changes.map((each) => shortened(each, 100)));
  const marked = [...runs.keys()].filter((i) => runs[i].events.length > 0);
  const yaxis = speedupAxis(runs.flatMap(({ low, speed, high }) => [low, speed, high]), "Speedup over run 1 (×)");
  const isLow = (i) => 2 * Math.log10(runs[i].speed) < yaxis.range[0] + yaxis.range[1];  // its label then goes to the top
  const label = (i) => ({
    x: x[i], y: isLow(i) ? 1 : 0, yref: "paper", yanchor: isLow(i) ? "top" : "bottom", xanchor: "right", textangle: -90, showarrow: false, align: isLow(i) ? "right" : "left",
    text: runs[i].events.slice(0, 2).map((each) => escapeHtml(shortened(each, savedHeight ? 30 : 44))).join("<br>"), font: { size: 11, color: mutedColour },
  });
  return {
    traces: [
      along("low", { line: { width: 0 } }),
      along("high", { line: { width: 0 }, fill: "tonexty", fillcolor: `${color}24` }),
      along("speed", { mode: "lines+markers", line: { color }, hovertext: runs.map(describe), hoverinfo: "text" }),
    ],
    layout: { xaxis: axis("Time (UTC)", { type: "date" }), yaxis, shapes: [horizontalLine(1), ...marked.map((i) => verticalLine(x[i]))], annotations: marked.slice(-12).map(label) },
    subject: `${group?.title ?? "All cases"} on ${trend.name}`,
    caption:
      "The geometric mean over the cases, each against its own first timing; the band contains the middle 80% of them." +
      (marked.length > 0 ? " Vertical lines mark a change in the software or its settings." : ""),
  };
}
