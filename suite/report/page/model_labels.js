// The real-world models, marked by name among the parameterised models.

/**
 * Names each model's fastest result. Those that are not among the chart's own points are drawn as diamonds.
 * `annotate` takes the size of the plot, and gives the `fixed` annotations and the labels.
 */
function modelLabels(results, own, { x, y, describe, xaxis, yaxis, fixed = [], line = [] }) {
  const marked = [...groupBy(results, modelOf).values()].map((each) => maxBy(each, (result) => result.rate));
  const extra = marked.filter((result) => !own.some(({ group }) => group === result.group));
  const trace = points({ name: "", colour: textColour, results: extra }, 0, x, y, describe);
  Object.assign(trace.marker, { symbol: "diamond", size: 10, opacity: 1, line: { color: "#fff", width: 1 } });
  const at = (result) => ({ x: Math.log10(x(result)), y: Math.log10(y(result)) });
  const labels = marked.map((result) => ({ text: modelOf(result), ...at(result) }));
  const dots = subsample(own, 300).map(at);
  return {
    traces: extra.length > 0 ? [trace] : [],
    annotate: (size) => [...fixed, ...spreadLabels(labels, { fixed, line, dots }, size, xaxis.range, yaxis.range)],
    note: extra.length > 0 ? " Diamonds are the real-world models, each in its fastest case." : "",
  };
}

/** Puts each label where it is near its point and clear of other labels and the `line`; if it can, of the `dots` too. */
function spreadLabels(labels, { fixed, line, dots }, { width, height }, [left, right], [bottom, top]) {
  const lineHeight = hasLargeText ? 18 : 15;
  const halfWidth = ({ text }) => 0.22 * lineHeight * text.length;
  const toPixels = ({ x, y }) => ({ x: (width * (x - left)) / (right - left), y: (height * (top - y)) / (top - bottom) });
  const pointBox = (point) => ({ ...point, across: 4, up: 4 });
  const textBox = (label, x, y) => ({ x, y, across: halfWidth(label), up: lineHeight / 2 });
  const overlaps = (box, others) =>
    others.filter((other) => Math.abs(other.x - box.x) < other.across + box.across && Math.abs(other.y - box.y) < other.up + box.up).length;

  const softObstacles = dots.map(toPixels).map(pointBox);
  const obstacles = [
    ...[...labels, ...line].map(toPixels).map(pointBox),
    ...fixed.map((label) => textBox(label, toPixels(label).x - halfWidth(label), toPixels(label).y - lineHeight / 2)),
  ];
  const offsets = [0, 1, -1, 2, -2, 3, -3, 4, -4, 5].flatMap((step) =>
    (step === 0 ? [12, -12] : [0, 12, -12]).map((ax) => ({ ax, ay: (lineHeight + 1) * step })));

  return labels.sort((a, b) => b.y - a.y).map((label) => {
    const point = toPixels(label);
    const boxAt = ({ ax, ay }) => textBox(label, point.x + ax + Math.sign(ax) * halfWidth(label), point.y + ay);
    const leader = ({ ax, ay }) =>
      (Math.abs(ay) > 2 * lineHeight ? [0.35, 0.6] : []).map((part) => pointBox({ x: point.x + part * ax, y: point.y + part * ay }));
    const cost = (offset) => {
      const box = boxAt(offset);
      const outside = box.x < box.across || box.x > width - box.across || box.y < box.up || box.y > height - box.up;
      const crossed = leader(offset).some((each) => overlaps(each, obstacles) > 0);
      return Math.hypot(offset.ax, offset.ay) + 500 * (outside + overlaps(box, obstacles)) + 60 * crossed + 20 * Math.min(overlaps(box, softObstacles), 3);
    };
    const offset = maxBy(offsets, (each) => -cost(each));
    obstacles.push(boxAt(offset), ...leader(offset));
    return {
      ...label, ...offset, text: escapeHtml(label.text), xanchor: ["right", "center", "left"][Math.sign(offset.ax) + 1],
      font: { size: hasLargeText ? 13 : 11 }, bgcolor: "rgba(255,255,255,0.7)", borderpad: 0,
      arrowhead: 0, arrowwidth: 0.7, arrowcolor: mutedColour, standoff: 5,
    };
  });
}
