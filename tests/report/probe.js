// Goes at the top of a report. Once the page is drawn, it uses it as a reader would, and then replaces it with
// what it saw, as JSON.

(() => {
  const errors = [];
  addEventListener("error", (event) => errors.push(event.message ?? `cannot load ${event.target.outerHTML}`), true);
  addEventListener("unhandledrejection", (event) => errors.push(String(event.reason?.stack ?? event.reason)));
  addEventListener("securitypolicyviolation", (event) => errors.push(`a request for ${event.blockedURI}`));
  console.error = (...words) => errors.push(words.join(" "));

  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const texts = (selector, within) => all(selector, within).map((node) => node.textContent);
  const figures = () => all("figure:not([hidden])");

  function tooltipOf(plot) {
    const curveNumber = plot.data.findIndex((trace) => trace.type !== "heatmap" && trace.hovertext);
    if (curveNumber < 0) return "";
    Plotly.Fx.hover(plot, [{ curveNumber, pointNumber: 0 }]);
    return texts(".hovertext", plot).join("");
  }

  function describe(figure) {
    const plot = figure.querySelector(".plot");
    return {
      traces: plot.data.map(({ name, x, y, z, text }) => ({ name, x, y, z, text })),
      markers: all(".cartesianlayer .point", plot).length,
      labels: texts("svg text", plot),
      tooltip: tooltipOf(plot),
      caption: figure.querySelector("figcaption").textContent,
    };
  }

  /** Turns each control to its next option. Drawing replaces the controls, so they are found anew each time. */
  async function useControls(section) {
    for (let index = 0; index < all("select", section).length; ++index) {
      const select = all("select", section)[index];
      select.selectedIndex = (select.selectedIndex + 1) % select.length;
      await select.onchange();
    }
  }

  async function look() {
    const seen = {
      sections: all("section").map(({ id }) => id),
      findings: texts("#findings li"),
      cells: texts("td, th"),
      figures: Object.fromEntries(figures().map((figure) => [figure.id, describe(figure)])),
      foreign: all("body img, .plot a[href], main script").length,
    };
    const plot = figures()[0]?.querySelector(".plot");
    if (plot) seen.saved = (await Plotly.toImage(plot, plot._context.toImageButtonOptions)).slice(0, 30);
    for (const section of all("section").slice(0, 4)) await useControls(section);
    return seen;
  }

  document.addEventListener("drawn", async () => finish(await look()));
  setTimeout(() => finish({}), 50000);

  function finish(seen) {
    if (document.getElementById("seen")) return;
    const requests = performance.getEntriesByType("resource").map(({ name }) => name);
    const json = JSON.stringify({ ...seen, errors, requests }).replaceAll("<", "\\u003c");
    document.documentElement.innerHTML = `<script id="seen" type="application/json">${json}<\/script>`;
  }
})();
