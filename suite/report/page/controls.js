// The controls of a section or a chart. Their settings are kept in the page's address, so that going back,
// reloading and sharing the link all restore them.

// report.html?chart=ID shows one chart alone. NAME=VALUE presets every control of that name, and OWNER.NAME=VALUE
// that of one section or chart.
const address = new URLSearchParams(location.search);
const singleChart = address.get("chart");
const hasLargeText = Boolean(singleChart || address.get("save"));

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Stores the settings in the address, and in the history the chart or section at the top of the window. */
function keepPlace() {
  const box = [...document.querySelectorAll("section, figure:not([hidden])")].findLast((each) => each.getBoundingClientRect().top <= 0);
  const place = { id: box?.id, top: box?.getBoundingClientRect().top ?? -scrollY };
  history.replaceState(place, "", `${address.size > 0 ? `?${address}` : location.pathname}${location.hash}`);
}

/** The browser cannot do this itself, as the charts are drawn after it has loaded the page. */
function restorePlace(place) {
  if (!place) return document.getElementById(location.hash.slice(1))?.scrollIntoView();
  scrollTo(0, (place.id ? scrollY + (document.getElementById(place.id)?.getBoundingClientRect().top ?? 0) : 0) - place.top);
}

/** Calls `action` once the events have paused. */
function afterEvents(name, action) {
  let timer = 0;
  addEventListener(name, () => {
    clearTimeout(timer);
    timer = setTimeout(action, 100);
  });
}

class Controls {
  constructor(owner, onChange) {
    this.box = element("div", { className: "controls" });
    const own = [...address].filter(([name]) => name.startsWith(`${owner}.`)).map(([name, value]) => [name.slice(owner.length + 1), value]);
    this.chosen = new Map([...address, ...own]);
    Object.assign(this, { owner, onChange });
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
        address.set(`${this.owner}.${name}`, this.chosen.get(name));
        keepPlace();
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
