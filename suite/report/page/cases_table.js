// A section's table of cases, which the reader sorts and filters.

const rowsAtOnce = 200;

class CasesTable {
  constructor() {
    this.summary = element("summary");
    this.filter = element("input", { type: "search", placeholder: "Filter: words of a case or a status", ariaLabel: "Filter", oninput: () => this.fill(rowsAtOnce) });
    this.all = element("button", { onclick: () => this.show(this.context) }, "List all cases");
    this.more = element("button", { onclick: () => this.fill(5 * this.limit) }, "Show more");
    this.table = element("table");
    this.box = element("details", { className: "card scrolls", hidden: true },
      this.summary, element("div", { className: "controls" }, this.filter, this.all), this.table, this.more);
  }

  /** The cases of a heat map's cell, or else all those of the platform. */
  show(context, cell) {
    const { group, platform } = (this.context = context);
    this.results = cell?.listed ?? cell?.results ?? resultsOf(group, platform);
    const severalPlatforms = this.results.some((result) => result.platform !== platform);
    this.scope = (cell ? `at ${cell.position} ` : "") + (severalPlatforms ? "on all platforms" : `on ${platform.name}`);
    const timed = (name) => (result) => result.rate && result[name];
    this.columns = [
      { title: "Case", of: (result) => result.label },
      severalPlatforms && { title: "Platform", of: (result) => result.platform.name },
      { title: "Status", of: (result) => result.status },
      { title: "Step (ms)", of: timed("stepMs"), format: threeDigits.format },
      this.results.some(timed("p99Ms")) && { title: "p99 (ms)", of: timed("p99Ms"), format: threeDigits.format },
      { title: `${group.unit}/s`, of: timed("rate"), format: scaled },
      { title: "GFLOP/s", of: timed("gflops"), format: threeDigits.format },
      { title: "Utilisation", of: timed("utilisation"), format: percent },
    ].filter(Boolean);
    Object.assign(this.box, { hidden: false, open: this.box.open || Boolean(cell) || this.results.length === 1 });
    this.all.hidden = !cell;
    this.filter.value = "";
    this.fill(rowsAtOnce);
    if (cell) this.box.scrollIntoView({ block: "nearest" });
  }

  /** A word such as layers=8 must be a whole part of the id, so that it does not match layers=80. */
  filtered() {
    const words = this.filter.value.toLowerCase().split(/[\s/]+/).filter(Boolean).map((word) => (/=./.test(word) ? `/${word}/` : word));
    const textOf = (result) => `/${result.label}/${result.id}/${result.status}/${result.platform.name}`.toLowerCase();
    return words.length === 0 ? [...this.results] : this.results.filter((result) => words.every((word) => textOf(result).includes(word)));
  }

  /** Cases without a value come last either way. */
  sorted(results) {
    const column = this.columns.find(({ title }) => title === this.sortedBy);
    if (!column) return results;
    const order = column.format ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    const keyed = results.map((result) => [column.of(result), result]);
    return keyed.sort(([a], [b]) => !a - !b || (this.descends ? order(b, a) : order(a, b))).map(([, result]) => result);
  }

  heading({ title, format }) {
    const onclick = () => {
      this.descends = this.sortedBy === title && !this.descends;
      this.sortedBy = title;
      this.fill(this.limit);
    };
    const ariaSort = title !== this.sortedBy ? null : this.descends ? "descending" : "ascending";
    return element("th", { className: format ? "number" : "", ariaSort }, element("button", { onclick }, title));
  }

  fill(limit) {
    this.limit = limit;
    const matching = this.sorted(this.filtered());
    const cell = (result) => ({ title, of, format = String }) =>
      element("td", { className: title === "Case" ? "case" : format === String ? "" : "number" }, of(result) ? format(of(result)) : "");
    this.table.replaceChildren(
      element("thead", {}, element("tr", {}, ...this.columns.map((column) => this.heading(column)))),
      element("tbody", {}, ...matching.slice(0, limit).map((result) => element("tr", {}, ...this.columns.map(cell(result))))));
    const count = matching.length < this.results.length ? `${matching.length.toLocaleString("en-US")} of the` : "The";
    this.summary.textContent = `${count} ${counted(this.results.length, "case")} ${this.scope}`;
    this.more.hidden = matching.length <= limit;
  }
}
