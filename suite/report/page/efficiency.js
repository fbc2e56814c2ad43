// What a buyer weighs: throughput against latency, and work for a joule and for a dollar.

/** Very many platforms share one trace without a legend, which would take Plotly minutes. */
function pointsByPlatform(results, x, y, describe) {
  const series = [...groupBy(results, (result) => result.platform)].map(([platform, own]) => platformSeries(platform, own));
  const shared = { name: "", colour: results.map((result) => platformColour(result.platform)), results };
  return (series.length > 24 ? [shared] : series).map((each) => points(each, results.length, x, y, describe));
}

/** `efficiency` gives a result's examples or tokens for each `unit`, or nothing. */
function efficiencyByParameters(group, unit, efficiency, more, caption) {
  const all = timedOnAllPlatforms(group).filter((result) => efficiency(result) && result.params);
  if (all.length === 0) return null;
  const shown = subsample(all, maxPoints);
  const describe = (result) => tooltip(result.label, result.platform.name, `${scaled(efficiency(result))} ${group.unit}/${unit}${more(result)}`);
  return {
    traces: pointsByPlatform(shown, paramsOf, efficiency, describe),
    layout: { xaxis: logAxis("Parameters", shown.map(paramsOf)), yaxis: logAxis(`Efficiency (${group.unit}/${unit})`, shown.map(efficiency)), legend: legendAbove },
    caption: caption + subsampleNote(shown, all, "point"),
  };
}

const energyChart = ({ group }) =>
  efficiencyByParameters(group, "J", (result) => result.perJoule, (result) => (result.watts ? ` at ${scaled(result.watts, "W")}` : ""),
    "The energy is from counters: of a card alone, or of a host's processors and their memory.");

const costChart = ({ group }) =>
  efficiencyByParameters(group, "$", (result) => result.perDollar, () => "",
    "The price of an hour is as given, and the device is taken to be busy all the time.");

/** The results that no other beats in both latency and throughput, the quickest first. */
function paretoFront(results, latency) {
  const front = [];
  for (const result of [...results].sort((a, b) => latency(a) - latency(b) || b.rate - a.rate)) {
    if (front.length === 0 || result.rate > front.at(-1).rate) front.push(result);
  }
  return front;
}

/** One model at a time, as a smaller one would beat all others. Without percentiles, it is not drawn for training. */
function latencyChart({ group }, choose) {
  const timed = timedOnAllPlatforms(group);
  const measures = [{ name: "p99", field: "p99Ms" }, { name: "p50", field: "p50Ms" }, { name: "mean", field: "stepMs" }]
    .filter(({ field }) => timed.some((result) => result[field]));
  if (measures.length <= (group.mode === "train" ? 1 : 0)) return null;
  const { name, field } = choose("latency", "Latency", measures, (each) => each.name);
  const latency = (result) => result[field];
  const keys = varyingKeys(timed).filter(({ key }) => !["batch", "ranks", "feed"].includes(key));
  const shown = [...new Set([...group.keys.filter(({ key }) => key === "name"), ...keys])];
  const models = [...groupBy(timed.filter(latency), (result) => spelled(result, shown))].filter(([, results]) => results.length > 1);
  if (models.length === 0) return null;
  const [model, results] = choose("shape", "Model", models.slice(0, 500), ([each]) => each);
  const rateOf = (result) => result.rate;
  const describe = (result) => tooltip(result.label, result.platform.name, `${name} ${threeDigits.format(latency(result))} ms, ${scaled(result.rate)} ${group.unit}/s`);
  const front = lines({ name: "Pareto front", colour: mutedColour }, [paretoFront(results, latency)], 1, latency, rateOf, describe);
  Object.assign(front, { mode: "lines", hoverinfo: "skip", line: { ...front.line, shape: "hv", width: 1.25 } });
  return {
    traces: [front, ...pointsByPlatform(results, latency, rateOf, describe)],
    layout: { xaxis: logAxis(`Latency of a step, ${name} (ms)`, results.map(latency)), yaxis: logAxis(`Throughput (${group.unit}/s)`, results.map(rateOf)), legend: legendAbove },
    subject: `${group.title}${model && `: ${model}`}`,
    results,
    caption: "Each point is one batch size on one platform. The line is the highest throughput within each latency.",
  };
}
