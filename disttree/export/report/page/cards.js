// A node's card on the stage.

const CARD_TEXT = { line: 14, mostLines: 6 };
const ALWAYS_SHOWN = 34; // the characters of a title that fit two lines, however they wrap

/** Class names that do not fit beside the counts of rows get lines of their own, and every card grows to hold them. */
function makeRoomForClassNames(box) {
  box.classList.toggle("numbers", !model.classes.length);
  const prefix = trees[0].direction ? "+0.000123 away from " : "";
  const mostLines = (suffix) => {
    const lines = model.classes.map(([name]) => element("div", "", prefix + name + suffix));
    const trial = box.appendChild(element("div", "card", ...lines));
    trial.style.width = `${CARD.width}px`;
    const height = lines.reduce((most, line) => Math.max(most, line.offsetHeight), 0);
    trial.remove();
    return Math.round(height / CARD_TEXT.line);
  };
  const longer = (a, b) => (b.length > a.length ? b : a);
  if (mostLines(`\u2003${trees.flatMap((tree) => tree.evidence).reduce(longer)}`) <= 1) return;
  const nLines = Math.min(CARD_TEXT.mostLines, mostLines(""));
  box.classList.add("long-names");
  box.style.setProperty("--class-lines", nLines);
  CARD.height += nLines * CARD_TEXT.line;
  PITCH.y += nLines * CARD_TEXT.line;
}

function makeCard(layout, node, pattern) {
  const { tree } = layout;
  const card = element(
    "div",
    tree.below[node] ? "card" : "card leaf",
    element("span", "title", ...titleShowing(tree, node, pattern)),
    element("span", "outcome", element("span", "", outcome(tree, node)), muted(tree.evidence[node])),
    nodeBar(tree, node),
  );
  if (layout.nChildren[node]) card.append(Object.assign(element("span", "fold"), { ariaHidden: true }));
  const parent = tree.parent[node];
  Object.assign(card, {
    id: `node-${node}`,
    title: `${tree.title[node]}\n${outcome(tree, node)}`,
    role: "treeitem",
    ariaLevel: layout.depth[node] + 1,
    ariaPosInSet: node ? node - layout.firstChild[parent] + 1 : 1,
    ariaSetSize: node ? layout.nChildren[parent] : 1,
  });
  card.dataset.node = node;
  Object.assign(card.style, { width: `${CARD.width}px`, height: `${CARD.height}px` });
  card.style.setProperty("--colour", tree.colour[node]);
  return card;
}

/** If what was searched for lies in the part of a test that is cut off, the card shows that part. */
function titleShowing(tree, node, pattern) {
  const [title, test] = [tree.title[node], wholeTest(tree, node)];
  const found = pattern?.exec(test);
  if (!found) return [title];
  const stop = found.index + found[0].length;
  if (stop <= ALWAYS_SHOWN && title.startsWith(test.slice(0, stop))) return highlighted(title, pattern);
  const start = Math.max(test.lastIndexOf(", ", found.index - 1) + 2, found.index - 12);
  const lead = start > 14 ? `${test.slice(0, 14).replace(/\{.*/, "{")}\u2026 ` : test.slice(0, start);
  return [lead, ...highlighted(test.slice(start, stop + 80), pattern)];
}

function highlighted(text, pattern) {
  const found = pattern?.exec(text);
  if (!found) return [text];
  return [text.slice(0, found.index), element("mark", "", found[0]), text.slice(found.index + found[0].length)];
}
