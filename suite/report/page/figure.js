// A chart's card: its title, its controls, the plot and the caption.
//
// A chart is a function (context, choose) that gives {traces, layout, caption}, or nothing where it has no data.
// Labels whose positions depend on the size of the plot come from its `annotate`. Each call of `choose` shows a
// control and gives the option that is selected in it.

// report.html?chart=ID shows one chart alone. Other parameters preset controls, by their names.
const address = new URLSearchParams(location.search);
const singleChart = address.get("chart");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

class Controls {
  constructor(onChange) {
    this.box = element("div", { className: "controls" });
    this.chosen = new Map(address);
    this.onChange = onChange;
  }

  /** Empties the box, and gives the `choose` that fills it. */
  begin() {
    const focused = this.box.contains(document.activeElement) && document.activeElement.name;
    this.box.replaceChildren();
    return (name, label, options, nameOf, preferred) => {
      const option = options.find((each) => nameOf(each) === this.chosen.get(name)) ?? preferred ?? options[0];
      if (options.length < 2) return option;
      const select = element("select", { name }, ...options.map((each) => new Option(nameOf(each))));
      select.selectedIndex = options.indexOf(option);
      select.onchange = () => {
        this.chosen.set(name, nameOf(options[select.selectedIndex]));
        return this.onChange();
      };
      this.box.append(element("label", {}, label, select));
      if (name === focused) select.focus({ preventScroll: true });
      return option;
    };
  }

  selections() {
    return [...this.box.querySelectorAll("select")].map((select) => [select.name, select.value]);
  }
}

function downloadLink({ name, label, text }) {
  return element("a", { download: name, href: URL.createObjectURL(new Blob([text], { type: "text/csv" })) }, label);
}

class Figure {
  constructor(id, { title, draw, subject, wide }) {
    Object.assign(this, { id, chart: draw, subjectOf: subject });
    this.controls = new Controls(() => this.draw(this.context));
    this.link = element("a", { title: "Show this chart alone" }, title);
    this.subject = element("p", { className: "quiet" });
    this.plot = element("div", { className: "plot" });
    this.caption = element("figcaption", { className: "quiet" });
    this.card = element("figure", { id, className: wide ? "card wide" : "card", hidden: true },
      element("h3", {}, this.link), this.subject, this.controls.box, this.plot, this.caption);
  }

  async draw(context) {
    this.context = context;
    const chart = this.chart(context, this.controls.begin());
    this.card.hidden = !chart;
    if (!chart) return Plotly.purge(this.plot);
    this.link.href = `?${new URLSearchParams([["chart", this.id], ...context.selections, ...this.controls.selections()])}`;
    this.subject.textContent = chart.subject ?? this.subjectOf?.(context) ?? "";
    this.caption.replaceChildren(chart.caption, " ", chart.download && !singleChart ? downloadLink(chart.download) : "");
    this.plot.style.height = `${Math.max(chart.height ?? 380, singleChart ? 520 : 0)}px`;
    const layout = {
      font: { family: getComputedStyle(document.body).fontFamily, size: singleChart ? 14 : 12, color: textColour },
      margin: { l: 10, r: 20, t: 28, b: 10 },
      modebar: { bgcolor: "rgba(0,0,0,0)", color: axisColour, activecolor: mutedColour },
      hovermode: "closest",
      hoverlabel: { bgcolor: "#fff", bordercolor: axisColour, font: { color: textColour, size: 12 }, align: "left" },
      showlegend: chart.traces.some((trace) => trace.showlegend),
      ...chart.layout,
      legend: { itemsizing: "constant", ...chart.layout.legend },
    };
    await Plotly.newPlot(this.plot, chart.traces, layout, {
      responsive: true,
      displaylogo: false,
      modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
      toImageButtonOptions: { format: "svg", filename: this.id },
    });
    const annotations = chart.annotate?.(this.plot.querySelector(".nsewdrag").getBoundingClientRect());
    if (annotations?.length) await Plotly.relayout(this.plot, { annotations });
  }
}
