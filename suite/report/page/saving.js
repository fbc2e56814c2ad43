// A chart for use outside the page: as SVG that says what it shows, and as the rows that it draws.

const savedWidth = 760;

/** Breaks plain text into Plotly's lines. */
const wrapped = (text, letters) => text.match(new RegExp(`\\S.{0,${letters - 1}}(?=\\s|$)|\\S{${letters}}`, "g")).map(escapeHtml);

/** The platforms with their devices, the keys that are the same in all of the chart's cases, and the caption. */
function legendOf(chart, { group, platform, baseline }, onAllPlatforms) {
  const named = onAllPlatforms ? [...group.byPlatform.keys()] : [platform, baseline].filter((each) => each && chart.subject.includes(each.name));
  const describe = (each) => [each.name, ...[each.device, each.threads && counted(each.threads, "thread")].filter((part) => part && !each.name.includes(part))].join(", ");
  const ofPlatforms = named.length === 2 && !onAllPlatforms ? speedupsOf(group, platform, baseline) : named.flatMap((each) => resultsOf(group, each));
  const results = chart.cells?.flat().flatMap((cell) => cell.results) ?? ofPlatforms;
  const held = (group?.keys ?? []).flatMap((column) => {
    const levels = levelsOf(results, column);
    const isShown = levels.length === 1 && levels[0] !== null && !["mode", "precision"].includes(column.key) && !column.notInId.has(results[0].workload);
    return isShown ? [`${column.key} = ${levels[0]}`] : [];
  });
  return [named.length > 0 && `On ${named.map(describe).join("; ")}.`, held.length > 0 && `Held: ${held.join(", ")}.`, chart.caption].filter(Boolean);
}

/** Gives {svg, width, height}. The title goes above the plot and the legend's text below it. */
async function savedImage(figure, chart) {
  const plot = element("div");
  const plotHeight = Math.max(chart.height ?? 0, 400);
  plot.style.cssText = `position: absolute; left: -2000px; top: 0; width: ${savedWidth}px; height: ${plotHeight}px`;
  document.body.append(plot);
  await drawChart(plot, chart, 13);
  const url = await Plotly.toImage(plot, { format: "svg", width: savedWidth, height: plotHeight });
  Plotly.purge(plot);
  plot.remove();

  const heading = wrapped(chart.subject ? `${chart.title}: ${chart.subject}` : chart.title, 88);
  const notes = legendOf(chart, figure.context, figure.subjectOf === onAll).flatMap((text) => wrapped(text, 120));
  const top = 10 + 20 * heading.length;
  const height = top + plotHeight + 16 * notes.length + 14;
  const text = (lines, y, step, style) => lines.map((line, i) => `<text x="12" y="${y + step * i}" ${style}>${line}</text>`).join("");
  const svg =
    `<svg xmlns="http://www.w3.org/2000/svg" width="${savedWidth}" height="${height}" viewBox="0 0 ${savedWidth} ${height}" font-family="Helvetica, Arial, sans-serif">` +
    `<rect width="100%" height="100%" fill="#fff"/><g transform="translate(6 ${top})">${decodeURIComponent(url.slice(url.indexOf(",") + 1))}</g>` +
    text(heading, 24, 20, `font-size="15" font-weight="bold" fill="${textColour}"`) +
    text(notes, top + plotHeight + 16, 16, `font-size="12" fill="${mutedColour}"`) + "</svg>";
  return { svg, width: savedWidth, height };
}

async function downloadChart(figure) {
  const { svg } = await savedImage(figure, figure.compute(figure.context, savedWidth));
  element("a", { download: `${figure.id}.svg`, href: URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" })) }).click();
}

/** The header, and a row for each point, bar or cell. */
function drawnRows({ traces, layout, rows }) {
  if (rows) return rows;
  const plain = (html) => new DOMParser().parseFromString(String(html ?? ""), "text/html").body.textContent;
  const along = (axis, value) => (axis.names ? axis.names[value] : value);
  const points = traces.flatMap((trace) => trace.x.flatMap((x, i) => {
    const item = plain(trace.hovertext?.[i]?.match(/^<b>(.*?)<\/b>/)?.[1]);
    return x === null ? [] : [[plain(trace.name), item, along(layout.xaxis, x), along(layout.yaxis, trace.y?.[i] ?? trace.y0)]];
  }));
  return [["series", "item", layout.xaxis.title.text, layout.yaxis.title.text || "name"], ...points];
}

/** The section's charts for each platform and each profile, without repeating one that does not depend on those. */
async function saveSection(section) {
  const saved = [];
  for (const figure of section.figures) {
    const variants = new Map();
    for (const [name, value, suffix] of [
      ...data.platforms.map((each) => ["platform", each.name, each.letter]),
      ...data.profiles.map((each, index) => ["profile", each.name, index + 1]),
    ]) {
      if (address.has(name) && address.get(name) !== value) continue;
      for (const controls of [section.controls, figure.controls]) controls.chosen = new Map([...controls.chosen, [name, value]]);
      const context = section.contextOf(section.controls.begin());
      const chart = context && figure.compute(context, savedWidth);
      const isChosen = name === "platform" ? context?.platform?.name === value : !context?.platform;
      if (!chart || !isChosen || variants.has(chart.subject)) continue;
      variants.set(chart.subject, { suffix, rows: drawnRows(chart), ...(await savedImage(figure, chart)) });
    }
    for (const each of variants.values()) saved.push({ name: variants.size > 1 ? `${figure.id}-${each.suffix}` : figure.id, ...each });
  }
  return saved;
}

/** For report.html?save. Replaces the page with JSON, which `dnnsweep report` reads: the charts, or an error's text. */
async function saveAllCharts(sections) {
  let saved = [];
  try {
    for (const section of sections) saved.push(...(await saveSection(section)));
  } catch (error) {
    saved = String(error.stack);
  }
  const script = element("script", { id: "saved", type: "application/json" }, JSON.stringify(saved).replaceAll("<", "\\u003c"));
  document.documentElement.replaceChildren(script);
}
