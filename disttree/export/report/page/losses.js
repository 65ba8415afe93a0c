// Boosting's loss by round. Colours stand for classes, so the curves differ by their dashes.

const CHART = { width: 294, height: 150, top: 18, bottom: 20, right: 6, digit: 7 };
const STROKES = {
  "training loss": { "stroke-width": 1.2, "stroke-dasharray": "4 3" },
  "validation loss": { "stroke-width": 2 },
};

function describeLosses(losses) {
  const { title, curves, kept } = losses;
  const keys = curves.map(([name, curve]) => {
    const sample = shape("svg", { width: 22, height: 8 }, shape("path", { d: "M0,4H22", stroke: "currentColor", ...STROKES[name] }));
    const loss = curve[kept - 1] ?? null;
    return element("li", "", sample, name, muted(loss === null ? "" : ` ${figure(loss)} after round ${count(kept)}`));
  });
  byId("loss").append(element("h2", "", `${capitalised(title)} by round`), lossChart(losses), element("ul", "", ...keys));
  byId("loss").hidden = false;
}

function shape(tag, attributes, ...content) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...content);
  return made;
}

function lossChart({ curves, kept, ticks }) {
  const { width, height, top, digit } = CHART;
  const left = 8 + digit * Math.max(...ticks.map(([, words]) => words.length));
  const [right, bottom, low, high] = [width - CHART.right, height - CHART.bottom, ticks[0][0], ticks.at(-1)[0]];
  const nRounds = Math.max(kept, ...curves.map(([, curve]) => curve.length));
  const x = (round) => left + (right - left) * (round - 1) / Math.max(1, nRounds - 1);
  const y = (loss) => top + (bottom - top) * ((high - loss) / (high - low));
  const label = (text, across, down, anchor) => shape("text", { x: across, y: down, "text-anchor": anchor }, text);
  const stopped = [
    shape("rect", { x: x(kept), y: top, width: right - x(kept), height: bottom - top, fill: "#eef1f6" }),
    shape("path", { id: "kept", d: `M${x(kept)},${top - 4}V${bottom}`, stroke: "#556070" }),
    label(`kept: round ${count(kept)}`, x(kept), top - 7, x(kept) > width / 2 ? "end" : "start"),
  ];
  return shape(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Loss by round" },
    ...(kept < nRounds ? stopped : []),
    shape("path", { d: ticks.map(([tick]) => `M${left},${y(tick)}H${right}`).join(""), stroke: "#dde1e7" }),
    ...curves.map(([name, curve]) => shape("polyline", {
      points: curve.flatMap((loss, index) => (loss === null ? [] : `${x(index + 1)},${y(loss)}`)).join(" "),
      ...STROKES[name],
    })),
    ...curves.map(([, curve]) => curve[kept - 1]).filter(Number.isFinite)
      .map((loss) => shape("circle", { cx: x(kept), cy: y(loss), r: 3 })),
    ...ticks.map(([tick, words]) => label(words, left - 5, y(tick) + 4, "end")),
    label("1", left, height - 5, "start"),
    label(nRounds > 1 ? count(nRounds) : "", right, height - 5, "end"),
  );
}
