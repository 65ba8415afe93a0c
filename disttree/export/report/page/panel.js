// What the panel says of the selected node.

const NEUTRAL = "#64748b";

function describeNode(layout, node, pattern, onBranch) {
  const { tree } = layout;
  const isLeaf = !tree.below[node];
  byId("node-name").textContent = `${isLeaf ? "Leaf" : "Node"} ${node}, at depth ${count(layout.depth[node])}`;
  byId("node-test").replaceChildren(element("span", "", ...(node ? highlighted(wholeTest(tree, node), pattern) : [])));
  byId("node-prediction").textContent = outcome(tree, node);
  byId("node-distribution").replaceChildren(...distribution(tree, node));
  const sizes = [
    [tree.sizeName, count(tree.rows[node])],
    [`Share of the ${tree.sharesOf}`, percent(tree.share[node])],
  ];
  fillTerms(byId("node-numbers"), tree.isScore ? sizes : [
    ...(tree.spread ? [[capitalised(tree.spreadName), tree.spread[node]]] : []),
    ...sizes,
    [`Impurity (${tree.criterion})`, figure(tree.impurity[node])],
    ...(isLeaf ? [] : [["Gain of its split", figure(tree.gain[node])]]),
  ]);
  describeRule(layout, node);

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

function describeRule(layout, node) {
  byId("node-rule").replaceChildren(
    ...ruleClauses(layout, node).map((clause, index) => element("li", "", muted(index ? "and " : ""), clause)),
  );
  byId("node-copy").replaceChildren(...copyButtons(layout, node));
  byId("sql-name").textContent = `As SQL for ${model.dialect}`;
  byId("node-sql").textContent = layout.tree.whyNoSql ?? ruleInSql(layout, node);
}

function distribution(tree, node) {
  if (!tree.labels) return [nodeBar(tree, node)];
  if (!tree.labels[node].length) return [muted("No training row came here. It answers as its parent does.")];
  const shares = tree.labels[node].map((label, index) => [tree.labelShares[node][index], ...model.classes[label]]);
  const rest = shares.reduce((left, [share]) => left - share, 1);
  shares.sort((a, b) => b[0] - a[0]);
  if (rest > 1e-5) shares.push([rest, "other classes", NEUTRAL]);
  return shares.map(([share, words, colour]) => meter(words, share, colour));
}
