// The data that chart_data.cpp wrote into the page, and ways to slice it.

const data = JSON.parse(document.getElementById("data").textContent);
data.platforms.forEach((platform, index) => Object.assign(platform, { index }));

/** A group's results, as a Map from each platform to a Map from workload to result. */
function readResults(group) {
  const byPlatform = new Map();
  for (const { platform: index, columns } of group.results) {
    const platform = data.platforms[index];
    const batches = group.keys.find(({ key }) => key === "batch").values;
    const lengths = group.keys.find(({ key }) => key === "length")?.values;
    const ranks = group.keys.find(({ key }) => key === "ranks")?.values;
    const results = new Map();
    columns.workload.forEach((workload, row) => {
      const result = { group, platform };
      for (const name in columns) result[name] = columns[name][row] ?? null;
      result.batch = batches[workload];
      result.ranks = ranks?.[workload] ?? 1;
      result.length = lengths?.[workload];
      result.units = group.mode === "prefill" ? result.batch * result.length : result.batch;  // of group.unit, in a step
      result.rate = result.stepMs && (1000 * result.units) / result.stepMs;
      results.set(workload, result);
    });
    byPlatform.set(platform, results);
  }
  return byPlatform;
}

for (const group of data.groups) {
  group.byPlatform = readResults(group);
  for (const column of group.keys) column.notInId = new Set(column.notInId);
  group.mismatches = new Set(group.mismatches.map(String));
  group.unverified = new Set(group.unverified.map(String));
  group.unit = ["prefill", "decode"].includes(group.mode) ? "tokens" : "examples";
}

const resultsOf = (group, platform) => [...(group?.byPlatform.get(platform)?.values() ?? [])];
const timedOf = (group, platform) => resultsOf(group, platform).filter((result) => result.rate);

/** The real-world models that a family's charts mark by name. */
const realWorldGroupFor = (group) => data.groups.find((each) => each.realWorld && each.mode === group.mode);

const valueOf = (result, column) => column.values[result.workload];
const modelOf = (result) => valueOf(result, result.group.keys.find(({ key }) => key === "model"));

/** As in the `case` column. */
function caseId(result) {
  const parts = [];
  for (const column of result.group.keys) {
    const value = column.key === "precision" ? result.platform.precision : valueOf(result, column);
    if (value === null || column.notInId.has(result.workload)) continue;
    parts.push(column.named ? `${column.key}=${value}` : value);
  }
  return parts.join("/");
}

/** The values that a key takes among the results, in order. */
function levelsOf(results, column) {
  const levels = [...new Set(results.map((result) => valueOf(result, column)))];
  return levels.sort((a, b) => (column.isChoice ? String(a).localeCompare(String(b)) : a - b));
}

/** The keys that vary among the results, those with the most values first. */
function varyingKeys(results) {
  const sizes = new Map();
  for (const column of results[0]?.group.keys ?? []) {
    const levels = new Set(results.map((result) => valueOf(result, column)));
    levels.delete(null);
    if (levels.size > 1) sizes.set(column, column.key === "model" ? Infinity : levels.size);
  }
  return [...sizes.keys()].sort((a, b) => sizes.get(b) - sizes.get(a));
}

/** How `mismatches` and `unverified` name two platforms' results of one workload. */
function pairKey(a, b) {
  const indices = [a.platform.index, b.platform.index];
  return String([a.workload, Math.max(...indices), Math.min(...indices)]);
}

const isMismatch = (a, b) => a.group.mismatches.has(pairKey(a, b));
const isUnverified = (a, b) => a.group.unverified.has(pairKey(a, b));

/** The results that the baseline has timed too, each with its speedup. Mismatches are left out. */
function speedupsOf(group, platform, baseline) {
  const others = group?.byPlatform.get(baseline);
  return timedOf(group, platform).flatMap((result) => {
    const other = others?.get(result.workload);
    if (!other?.rate || isMismatch(result, other)) return [];
    return [{ ...result, speedup: other.stepMs / result.stepMs, baselineMs: other.stepMs, unverified: isUnverified(result, other) }];
  });
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** The last of those with the highest score. */
function maxBy(items, score) {
  const scores = items.map(score);
  return items[scores.lastIndexOf(scores.reduce((a, b) => Math.max(a, b), -Infinity))];
}

function median(values) {
  const sorted = Float64Array.from(values).sort();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

const geometricMean = (values) => Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

/** At most `limit` of the items. Golden-ratio steps avoid aliasing with the period of a grid. */
function subsample(items, limit) {
  if (items.length <= limit) return items;
  const draw = (index) => (index * 0.6180339887498949) % 1;
  return items.filter((_, index) => draw(index) < limit / items.length).slice(0, limit);
}

const subsampleNote = (shown, all, noun) =>
  shown.length < all.length ? ` An even sample of ${counted(shown.length, noun)} is drawn.` : "";
