// The report's data, and what it says of a node: its test, its prediction and its rule.

const { model, trees, phrases } = JSON.parse(byId("data").textContent);
const hasRightToLeftNames = model.features.some((name) => /[\u0590-\u08ff]/.test(name));

for (const tree of trees.filter((each) => each.label)) {
  tree.prediction = tree.label.map((label) => model.classes[label][0]);
  tree.colour = tree.label.map((label) => model.classes[label][1]);
}

const unpacked = (phrase) => (Array.isArray(phrase) ? phrase.map((piece) => phrases[piece]).join(", ") : phrase);

/** The test that leads to a node, with all the categories that its card has no room for. */
const wholeTest = (tree, node) => unpacked(tree.uncut[node] ?? tree.title[node]);

/** A boosted classifier's step comes with the class that it favours. */
const outcome = (tree, node) => tree.prediction[node] + (tree.direction ? ` ${tree.direction[node]}` : "");

/** A later clause about a feature includes the earlier ones, and so takes their place. */
function gathered(layout, node, clauses) {
  const { feature, parent } = layout.tree;
  const byFeature = new Map(layout.path(node).slice(1).map((step) => [feature[parent[step]], clauses[step]]));
  return [...byFeature.values()].map(unpacked);
}

const ruleClauses = (layout, node) => (node ? gathered(layout, node, layout.tree.clause) : ["every row"]);
const ruleInWords = (layout, node) => ruleClauses(layout, node).join(" and ");
const ruleInSql = (layout, node) => (node ? gathered(layout, node, layout.tree.sql).join("\n  AND ") : "1 = 1");

/** Undefined if the node has no rows, or if the class is not among the commonest, which the report holds. */
function classShare(tree, node, label) {
  const [shares, index] = [tree.labelShares[node], tree.labels[node].indexOf(label)];
  if (index >= 0) return shares[index];
  return shares.reduce((sum, share) => sum + share, 0) > 1 - 1e-5 ? 0 : undefined;
}
