// Data-parallel training, and feeding: scaling efficiency, exposed communication, and the time spent copying.

const ranksOf = (result) => result.ranks;
const shareAxis = (title, shares) =>
  axis(title, { range: [-0.03, 1.05 * Math.max(1, maxBy(shares, (share) => share))], tickformat: ".0%" });

/** `scaling` is "weak" or "strong", and `batchOf` is what its lines hold constant. */
function efficiencyChart({ group, platform }, scaling, batchOf, batchName) {
  const lists = (group.results.find((each) => each.platform === platform.index)[scaling] ?? [])
    .map((line) => line.map(([index, workload, efficiency]) => ({ ...resultAt(group, index, workload), efficiency })));
  if (lists.length === 0) return null;
  const describe = (result) =>
    tooltip(result.label, result.platform.name, `Efficiency ${percent(result.efficiency)}, ${scaled(result.rate)} examples/s`);
  const shown = subsample(lists, maxLines);
  const byBatch = [...groupBy(shown, (list) => batchOf(list[0]))].sort(([a], [b]) => a - b);
  const efficiencyOf = (result) => result.efficiency;
  return {
    traces: byBatch.map(([batch, own], index) =>
      lines({ name: String(batch), colour: distinctColour(index) }, own, shown.length, ranksOf, efficiencyOf, describe)),
    layout: {
      xaxis: sweptAxis("Ranks", shown.flat().map(ranksOf)),
      yaxis: shareAxis("Efficiency", shown.flat().map(efficiencyOf)),
      legend: { title: { text: batchName } },
      shapes: [horizontalLine(1)],
    },
    caption:
      `Each line is one model at one ${batchName}. Efficiency is the throughput of each core or card, over that with the ` +
      `fewest ranks.${subsampleNote(shown, lists, "line")}`,
  };
}

const weakScaling = (context) => efficiencyChart(context, "weak", (result) => result.batch / result.ranks, "batch per rank");
const strongScaling = (context) => efficiencyChart(context, "strong", (result) => result.batch, "global batch");

/** With the platform's other thread counts, as by default the ranks share out the cores. */
function communicationChart({ group, platform }, choose) {
  const all = data.platforms.filter((each) => each.fewestThreads === platform.fewestThreads)
    .flatMap((each) => timedOf(group, each)).filter((result) => result.commShare !== null && result.params);
  if (all.length === 0) return null;
  const shown = subsample(all, maxPoints);
  const { series, legend } = colouredSeries(shown, choose);
  const shareOf = (result) => result.commShare;
  const describe = (result) =>
    tooltip(result.label, `${percent(result.commShare)} of ${threeDigits.format(result.stepMs)} ms`);
  return {
    traces: series.map((each) => points(each, shown.length, paramsOf, shareOf, describe)),
    layout: { xaxis: logAxis("Parameters", shown.map(paramsOf)), yaxis: shareAxis("Share of a step", shown.map(shareOf)), legend },
    caption: `The time that the reductions add to a step, after any overlap with the backward pass.${subsampleNote(shown, all, "point")}`,
  };
}

function feedingChart({ group, platform }) {
  const all = timedOf(group, platform).filter((result) => result.feedShare !== null && result.utilisation);
  if (all.length === 0) return null;
  const shown = subsample(all, maxPoints);
  const feed = group.keys.find(({ key }) => key === "feed");
  const [x, y] = [(result) => result.feedShare, (result) => result.utilisation];
  const trace = ([name, results], index) => points({ name, colour: distinctColour(index), results }, shown.length, x, y, describeResult);
  return {
    traces: [...groupBy(shown, (result) => valueOf(result, feed))].map(trace),
    layout: {
      xaxis: shareAxis("Share of a step spent feeding", shown.map(x)),
      yaxis: shareAxis("Fraction of peak FLOP/s", shown.map(y)),
      legend: { title: { text: "feed" } },
    },
    caption: `The share is the time that copying the batch from the host adds to a step.${subsampleNote(shown, all, "point")}`,
  };
}
