// Speed against arithmetic intensity, under a platform's ceilings.

const intensityOf = (item) => item.intensity;
const flopsRateOf = (item) => 1e9 * item.gflops;
const isOnRoofline = (item) => item.gflops && item.intensity;

/** The axes, which cover the items and the ridge point, and the roofline: its trace, its labels and dots along its line. */
function roofOver(items, { peak, bandwidth } = {}) {
  const ridge = peak && bandwidth && peak / bandwidth;
  const xaxis = logAxis("Arithmetic intensity (FLOP/byte)", [...items.map(intensityOf), ...(ridge ? [ridge / 4, ridge * 4] : [])]);
  const [left, right] = xaxis.range.map((exponent) => 10 ** exponent);
  const yaxis = logAxis("Speed (FLOP/s)", [...items.map(flopsRateOf), ...(ridge ? [1.3e9 * peak, 1e9 * bandwidth * left] : [])]);
  if (!ridge) return { xaxis, yaxis, traces: [], annotations: [], caption: "The ceilings are not known." };

  const roof = {
    type: "scatter", mode: "lines", name: "roof", showlegend: false, hoverinfo: "skip", line: { color: textColour, width: 1.5 },
    x: [left, ridge, right], y: [bandwidth * left, peak, peak].map((gflops) => 1e9 * gflops),
  };
  const ridgeLine = { ...roof, name: "ridge", line: dotted, x: [ridge, ridge], y: [10 ** yaxis.range[0], 1e9 * peak] };
  const label = (text, x, gflops, more) =>
    ({ text, x: Math.log10(x), y: Math.log10(1e9 * gflops), showarrow: false, xanchor: "right", yanchor: "bottom", ...more });
  const onSlope = left ** 0.1 * ridge ** 0.9;
  const annotations = [
    label(`Peak ${scaled(1e9 * peak, "FLOP/s")}`, right, peak),
    label(scaled(1e9 * bandwidth, "B/s"), onSlope, bandwidth * onSlope),
    label(`Ridge ${threeDigits.format(ridge)}`, ridge, 10 ** (yaxis.range[0] - 9), { font: { color: mutedColour } }),
  ];
  const cached = items.some((item) => item.gflops > bandwidth * item.intensity && item.intensity < ridge);
  const caption =
    `Left of the dotted ridge, at ${threeDigits.format(ridge)} FLOP/byte, memory bandwidth is the lower ceiling.` +
    (cached ? " Points above the slope move fewer bytes through memory than are counted: their data stays in cache, or operations are fused." : "") +
    (items.some((item) => item.gflops > peak) ? " Points above the peak multiply less than is counted, as Winograd's algorithm does, or the device was slower when its peak was measured." : "");
  const line = Array.from({ length: 100 }, (_, i) => left * (right / left) ** (i / 99))
    .map((x) => ({ x: Math.log10(x), y: 9 + Math.log10(Math.min(peak, bandwidth * x)) }));
  return { xaxis, yaxis, traces: [roof, ridgeLine], annotations, line, caption };
}

/** The roofline of the results with one number of ranks, as each has its own ceilings. `colour` sorts points into series. */
function modelRoofline(results, platform, realWorld, choose, colour) {
  const byRanks = [...groupBy(results.filter(isOnRoofline), (result) => result.ranks)].sort(([a], [b]) => a - b);
  if (byRanks.length === 0) return null;
  const [ranks, all] = choose("ranks", "Ranks", byRanks, ([count]) => String(count));
  const shown = subsample(all, maxPoints);
  const real = timedOf(realWorld, platform).filter((result) => isOnRoofline(result) && result.ranks === ranks);
  const { xaxis, yaxis, ...roof } = roofOver([...shown, ...real], platform.ceilings[ranks]);
  const { series, legend } = colour(shown);
  const [x, y, describe] = [intensityOf, flopsRateOf, describeResult];
  const named = modelLabels(real, shown, { x, y, describe, xaxis, yaxis, fixed: roof.annotations, line: roof.line });
  return {
    traces: [...roof.traces, ...series.map((each) => points(each, shown.length, x, y, describe)), ...named.traces],
    layout: { xaxis, yaxis, legend },
    annotate: named.annotate,
    caption: `${counted(all.length, "case")}${byRanks.length > 1 ? ` on ${counted(ranks, "rank")}` : ""}.${subsampleNote(shown, all, "point")}${named.note} ${roof.caption}`,
  };
}

const familyRoofline = ({ group, platform }, choose) =>
  modelRoofline(timedOf(group, platform), platform, realWorldGroupFor(group), choose, (shown) => colouredSeries(shown, choose));

/** The families that the platform timed, for each mode in which it timed several. */
function familiesByMode(platform) {
  const timed = data.groups.filter((group) => timedOf(group, platform).some(isOnRoofline));
  return [...groupBy(timed, (group) => group.mode).values()].filter((groups) => groups.length > 1);
}

function overallRoofline({ platform }, choose) {
  const groups = choose("mode", "Mode", familiesByMode(platform), ([first]) => first.mode);
  const all = groups.filter((group) => !group.realWorld).flatMap((group) => timedOf(group, platform));
  const byFamily = (shown) => ({
    series: [...groupBy(shown, ({ group }) => group.family)].map(([name, results], index) => ({ name, results, colour: distinctColour(index) })),
  });
  const subject = `${groups[0].title.split(" ").at(-1)} on ${platform.name}`;
  return { ...modelRoofline(all, platform, realWorldGroupFor(groups[0]), choose, byFamily), subject, height: 480 };
}
