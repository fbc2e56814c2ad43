// The page's sections, and the charts in each.

const onPlatform = ({ group, platform }) => `${group.title} on ${platform.name}`;
const onPair = ({ group, platform, baseline }) => `${group ? `${group.title}: ` : ""}${platform.name} over ${baseline.name}`;
const onAll = ({ group }) => `${group.title} on all platforms`;

const familyCharts = {
  "first-token": { title: "Time to the first token", draw: firstTokenChart, subject: onAll },
  "tokens-batch": { title: "Tokens a second against the batch", draw: tokensByBatch, subject: onAll },
  "tokens-context": { title: "Tokens a second against the context", draw: tokensByContext, subject: onAll },
  "utilisation": { title: "Utilisation", draw: utilisationMap, subject: onPlatform },
  "throughput": { title: "Throughput", draw: throughputMap, subject: onPlatform },
  "utilisation-weights": { title: "What drives utilisation", draw: utilisationWeights, subject: onPlatform },
  "roofline": { title: "Roofline", draw: familyRoofline, subject: onPlatform },
  "speedup": { title: "Speedup", draw: speedupChart, subject: onPair },
  "speedup-weights": { title: "What drives speedup", draw: speedupWeights, subject: onPair },
  "fastest": { title: "Which is fastest where", draw: fastestMap, subject: onAll },
  "batch": { title: "Scaling with the batch", draw: batchScaling, subject: onPlatform },
  "threads": { title: "Scaling with threads", draw: threadScaling, subject: onPlatform },
  "weak-scaling": { title: "Weak scaling with ranks", draw: weakScaling, subject: onPlatform },
  "strong-scaling": { title: "Strong scaling with ranks", draw: strongScaling, subject: onPlatform },
  "communication": { title: "Exposed communication", draw: communicationChart, subject: onPlatform },
  "feeding": { title: "Utilisation against feeding", draw: feedingChart, subject: onPlatform },
  "trend": { title: "Trend", draw: trendChart, subject: onPlatform },
  "latency": { title: "Throughput against latency", draw: latencyChart, subject: onAll },
  "cost": { title: "Cost", draw: costChart, subject: onAll },
  "energy": { title: "Energy", draw: energyChart, subject: onAll },
};

const nameOf = ({ name }) => name;
const countOver = (groups, resultsIn) => groups.reduce((sum, group) => sum + resultsIn(group).length, 0);

/** Ties go to the platform with the maximum thread count. */
const preferredPlatform = (platforms, count) => maxBy(platforms, (each) => count(each) + 0.5 * each.hasMaxThreads);

function choosePlatform(groups, offered, choose) {
  const preferred = preferredPlatform(offered, (each) => countOver(groups, (group) => timedOf(group, each)));
  return choose("platform", "Platform", offered, nameOf, preferred);
}

/** The default is the platform with the most timings, and the baseline that shares most of them. */
function choosePair(groups, choose, paired) {
  const common = (platform, other) => (other === platform ? 0 : countOver(groups, (group) => speedupsOf(group, platform, other)));
  const present = data.platforms.filter((each) => groups.some((group) => group.byPlatform.has(each)));
  const offered = present.filter((each) => !paired || present.some((other) => common(each, other) > 0));
  if (offered.length === 0) return null;
  const platform = choosePlatform(groups, offered, choose);
  const shared = new Map(present.map((other) => [other, common(platform, other)]));
  const baselines = present.filter((other) => shared.get(other) > 0);
  const baseline = choose("baseline", "Speedup over", baselines, nameOf, preferredPlatform([...baselines].reverse(), (other) => shared.get(other)));
  return { platform, baseline };
}

function chooseAmongAllFamilies(choose) {
  const offered = data.platforms.filter((each) => familiesByMode(each).length > 0);
  return offered.length > 0 ? { platform: choosePlatform(data.groups, offered, choose) } : null;
}

class Section {
  /** `contextOf(choose)` gives what the charts draw from, or nothing to leave the section out. */
  constructor(id, title, charts, contextOf) {
    this.contextOf = contextOf;
    this.controls = new Controls(id, () => this.draw());
    this.table = new CasesTable();
    this.figures = Object.entries(charts)
      .map(([name, chart]) => new Figure(`${id}-${name}`, chart, (cell) => this.table.show(this.table.context, cell)))
      .filter((figure) => !singleChart || figure.id === singleChart);
    this.box = element("section", { id }, element("h2", {}, title), this.controls.box,
      element("div", { className: "figures" }, ...this.figures.map((figure) => figure.card)), this.table.box);
  }

  async draw() {
    const context = this.contextOf(this.controls.begin());
    if (!context) return this.box.remove();
    context.selections = this.controls.selections();
    if (context.group) this.table.show(context);
    for (const figure of this.figures) await figure.draw(context);
  }
}

function makeSections() {
  const overall = { roofline: { title: "Roofline", draw: overallRoofline, wide: true } };
  const boxes = { speedup: { title: "Speedup by family", draw: speedupBoxes, subject: onPair, wide: true } };
  const operations = {
    time: { title: "Where the time goes", draw: timeBreakdown, wide: true },
    layers: { title: "The slowest layers", draw: slowestLayers, wide: true },
    roofline: { title: "Roofline of operations", draw: operationRoofline, wide: true },
  };
  return [
    new Section("all", "All families", overall, chooseAmongAllFamilies),
    new Section("compared", "Platforms compared", boxes, (choose) => choosePair(data.groups, choose, true)),
    ...data.groups.map((group) =>
      new Section(`${group.family}-${group.mode}`, group.title, familyCharts, (choose) => ({ group, ...choosePair([group], choose) }))),
    new Section("operations", "Operations", operations, () => (data.profiles.length > 0 ? {} : null)),
  ].filter((section) => section.figures.length > 0);
}

async function drawPage() {
  const sections = makeSections();
  if (address.has("save")) return saveAllCharts(sections);
  if (singleChart && sections.length === 0) return location.replace(location.pathname);
  document.body.classList.toggle("alone", Boolean(singleChart));
  for (const section of sections) {
    document.getElementById("charts").append(section.box);
    await section.draw();
    await new Promise((resume) => setTimeout(resume));  // lets the reader scroll meanwhile
  }
  const links = [...document.querySelectorAll("section")].map((box) => element("a", { href: `#${box.id}` }, box.querySelector("h2").textContent));
  document.querySelector("nav").replaceChildren(...links);
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
  redrawOnResize(sections);
  document.dispatchEvent(new Event("drawn"));
}

/** Labels are placed for a plot's size, so a new width needs a new drawing. */
function redrawOnResize(sections) {
  let [width, timer] = [innerWidth, 0];
  addEventListener("resize", () => {
    clearTimeout(timer);
    timer = setTimeout(async () => {
      if (width === innerWidth) return;
      width = innerWidth;
      for (const figure of sections.flatMap((section) => section.figures)) {
        if (figure.context && !figure.card.hidden) await figure.draw(figure.context);
      }
    }, 200);
  });
}

drawPage();
