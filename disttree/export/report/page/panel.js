// The words around the stage: the model's own, the legend, and those of the selected node.

const NEUTRAL = "#64748b";

function describeModel(model, onFeature) {
  byId("facts").replaceChildren(...model.facts.map((fact) => element("li", "", fact)));
  const used = [...model.features.keys()]
    .filter((feature) => model.importances[feature] > 0)
    .sort((a, b) => model.importances[b] - model.importances[a]);
  const list = byId("importances");
  for (const feature of used) {
    list.append(meter(model.features[feature], model.importances[feature], NEUTRAL, () => onFeature(feature)));
  }
  const nIdle = model.features.length - used.length;
  if (nIdle) list.append(muted(`${count(nIdle)} ${nIdle === 1 ? "feature adds" : "features add"} nothing.`));
  fillTerms(byId("parameters"), model.parameters);
  fillTerms(byId("metadata"), model.metadata);
  byId("training").hidden = !model.metadata.length;
  byId("fingerprint").textContent = model.fingerprint;
}

function legendEntry([words, colour]) {
  const swatch = element("span", colour && "swatch");
  swatch.style.background = colour;
  return element("li", "", swatch, words);
}

function describeTree(tree) {
  byId("legend").replaceChildren(...tree.legend.map(legendEntry));
}

function describeNode(model, layout, node, onBranch) {
  const { tree } = layout;
  const isLeaf = !tree.below[node];
  byId("node-name").textContent = `${isLeaf ? "Leaf" : "Node"} ${node}, at depth ${count(layout.depth[node])}`;
  byId("node-prediction").textContent = tree.prediction[node];
  byId("node-distribution").replaceChildren(...distribution(tree, node));
  const sizes = [
    [tree.sizeName, count(tree.rows[node])],
    [`Share of the ${tree.sharesOf}`, percent(tree.share[node])],
  ];
  fillTerms(byId("node-numbers"), tree.isScore ? sizes : [
    ...(tree.classes ? [] : [[capitalised(tree.spreadNames[1]), tree.spread[node]]]),
    ...sizes,
    [`Impurity (${tree.criterion})`, figure(tree.impurity[node])],
    ...(isLeaf ? [] : [["Gain of its split", figure(tree.gain[node])]]),
  ]);
  byId("node-rule").replaceChildren(
    ...clauses(layout, node).map((clause, index) => element("li", "", muted(index ? "and " : ""), clause)),
  );

  byId("node-split").textContent = isLeaf ? "" : `Splits on ${model.features[tree.feature[node]]}`;
  const branches = byId("node-branches");
  branches.replaceChildren();
  for (const child of layout.children(node)) {
    const share = tree.share[child] / tree.share[node];
    branches.append(meter(tree.title[child], share, tree.colour[child], () => onBranch(child)));
  }
  if (!isLeaf && !layout.nChildren[node]) {
    branches.append(muted(`The ${count(tree.below[node])} nodes below are past this report's depth.`));
  }
}

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

function distribution(tree, node) {
  if (!tree.classes) return [nodeBar(tree, node)];
  if (!tree.labels[node].length) return [muted("No training row came here. It answers as its parent does.")];
  const shares = tree.labels[node].map((label, index) => [tree.labelShares[node][index], ...tree.classes[label]]);
  const rest = shares.reduce((left, [share]) => left - share, 1);
  shares.sort((a, b) => b[0] - a[0]);
  if (rest > 1e-5) shares.push([rest, "other classes", NEUTRAL]);
  return shares.map(([share, words, colour]) => meter(words, share, colour));
}

/** A later clause about a feature includes the earlier ones, and so takes their place. */
function clauses(layout, node) {
  const { feature, parent, clause } = layout.tree;
  const byFeature = new Map(layout.path(node).slice(1).map((step) => [feature[parent[step]], clause[step]]));
  return node ? [...byFeature.values()] : ["every row"];
}
