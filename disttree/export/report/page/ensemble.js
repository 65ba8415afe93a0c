// What only an ensemble's report has: the tree picker and the loss curves.

const CURVE_COLOURS = ["#3b7dc4", "#e07b39"];
const CHART = { width: 294, height: 150, left: 48, top: 8, bottom: 20, right: 4 };

function describeEnsemble({ treeNames, curves, note }, onTree) {
  const picker = element("select", "", ...treeNames.map((name) => element("option", "", name)));
  Object.assign(picker, { id: "picker", ariaLabel: "Tree" });
  picker.addEventListener("change", () => onTree(picker.selectedIndex));
  byId("toolbar").prepend(picker);
  if (note) byId("toolbar").append(Object.assign(muted(note), { id: "note" }));
  if (!curves.length) return;
  const keys = curves.map(([name], index) => legendEntry([name, CURVE_COLOURS[index]]));
  const section = element("section", "", element("h2", "", "Loss by round"), chart(curves), element("ul", "", ...keys));
  byId("importances").parentNode.before(Object.assign(section, { id: "loss" }));
}

function shape(tag, attributes, ...content) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...content);
  return made;
}

function chart(curves) {
  const { width, height, left, top, bottom, right } = CHART;
  const losses = curves.flatMap(([, curve]) => curve).filter((loss) => loss !== null).sort((a, b) => a - b);
  const [low, high] = [losses[0], losses.at(-1)];
  const nRounds = Math.max(...curves.map(([, curve]) => curve.length));
  const x = (round) => left + (width - left - right) * round / Math.max(1, nRounds - 1);
  const y = (loss) => top + (height - top - bottom) * (high - loss) / (high - low || 1);
  const label = (text, across, down, anchor) => shape("text", { x: across, y: down, "text-anchor": anchor }, text);
  return shape(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Loss by round" },
    shape("path", { d: `M${left},${top}V${height - bottom}H${width - right}`, stroke: "#c3c9d2" }),
    ...curves.map(([, curve], index) => shape("polyline", {
      points: curve.flatMap((loss, round) => (loss === null ? [] : `${x(round)},${y(loss)}`)).join(" "),
      stroke: CURVE_COLOURS[index],
    })),
    ...[low, high].map((loss) => label(figure(loss), left - 5, y(loss) + 4, "end")),
    label("1", left, height - 5, "start"),
    label(count(nRounds), width - right, height - 5, "end"),
  );
}
