// The whole tree for paper, cut into parts that each fit a page at a size that can be read.

const SHEET = { columns: 5, height: 760, lettersInLine: 19, line: 12, padding: 19 }; // as in print.css
const MOST_PRINTED_NODES = 2000;
const MOST_PRINTED_COLUMNS = 7; // of a table, beside the names of its rows

function listenToPrinting(explorer) {
  const evaluation = byId("evaluation-view");
  for (const table of evaluation.querySelectorAll("table")) sliceForPaper(table);
  const prepare = (isPrinting) => {
    byId("sheets").replaceChildren(...(isPrinting ? sheets(explorer) : []));
    evaluation.hidden = !(isPrinting || explorer.view === "evaluation");
  };
  addEventListener("beforeprint", () => prepare(true));
  addEventListener("afterprint", () => prepare(false));
  matchMedia("print").addEventListener("change", (event) => prepare(event.matches));
}

/** A table wider than the paper would lose columns, and the browser would shrink every page for it. */
function sliceForPaper(table) {
  const nColumns = table.rows[0].cells.length - 1;
  if (nColumns <= MOST_PRINTED_COLUMNS) return;
  const slices = Array.from({ length: Math.ceil(nColumns / MOST_PRINTED_COLUMNS) }, (_, index) => {
    const slice = Object.assign(table.cloneNode(true), { className: "slice" });
    const isKept = (_, column) => !column || Math.floor((column - 1) / MOST_PRINTED_COLUMNS) === index;
    for (const row of slice.rows) row.replaceChildren(...[...row.cells].filter(isKept));
    return slice;
  });
  table.classList.add("sliced");
  table.after(...slices);
}

function sheets({ stage: { layout, selected }, treeIndex }) {
  const { tree } = layout;
  const top = layout.size <= MOST_PRINTED_NODES ? 0 : printedTop(layout, selected);
  const parts = planParts(layout, top);
  const partOf = new Map(parts.map((part, index) => [part.root, index + 1]).reverse());
  const name = model.ensemble?.treeNames[treeIndex] ?? "The tree";
  const nPrinted = parts.reduce((sum, part) => sum + part.nodes.length, 1);
  const notes = [model.note];
  if (nPrinted < layout.size) {
    notes.push(`This tree is too large to print whole. These pages hold ${count(nPrinted)} of ${count(layout.size)} `
      + `nodes, from node ${top} down. To print another branch, select a node in it and print again.`);
  }
  return [
    element("ul", "", ...tree.legend.map(legendEntry)),
    ...notes.filter(Boolean).map((note) => element("p", "", element("strong", "", note))),
    ...parts.flatMap((part, index) =>
      sheet(layout, part, parts.length > 1 ? `${name}, part ${index + 1} of ${parts.length}` : name, partOf)),
  ];
}

/** Of a tree that is too large: the highest node above the selected one that can be printed whole. */
const printedTop = (layout, selected) =>
  layout.path(selected).find((node) => layout.tree.below[node] < MOST_PRINTED_NODES) ?? selected;

/** A part has a root, and the nodes that it shows below it. A split with too many branches takes several. */
function planParts(layout, top) {
  const [parts, roots] = [[], [top]];
  const heightOf = (nodes) => nodes.reduce((sum, node) => sum + printedHeight(layout.tree, node), 0);
  let room = MOST_PRINTED_NODES - 1;
  for (const root of roots) {
    const children = layout.children(root);
    while (children.length && room > 0) {
      const nodes = [children.shift()];
      while (children.length && heightOf([...nodes, children[0]]) <= SHEET.height) nodes.push(children.shift());
      let height = heightOf(nodes);
      for (const node of nodes) {
        if (!layout.nChildren[node]) continue;
        const more = Math.max(0, heightOf(layout.children(node)) - heightOf([node]));
        if (height + more > SHEET.height || layout.depth[node] - layout.depth[root] + 1 >= SHEET.columns) {
          roots.push(node);
        } else {
          nodes.push(...layout.children(node));
          height += more;
        }
      }
      parts.push({ root, nodes });
      room -= nodes.length;
    }
  }
  return parts.length ? parts : [{ root: top, nodes: [] }];
}

/** An estimate, for the narrowest card. */
function printedHeight(tree, node) {
  const texts = [tree.title[node], outcome(tree, node), tree.evidence[node]];
  const nLines = texts.reduce((sum, text) => sum + Math.ceil(text.length / SHEET.lettersInLine), 0);
  return SHEET.padding + SHEET.line * (nLines + Boolean(tree.below[node]));
}

/** A part, and after it the tests that its cards have no room for. */
function sheet(layout, { root, nodes }, heading, partOf) {
  const { tree } = layout;
  const branch = (node) => {
    const children = nodes.filter((other) => tree.parent[other] === node);
    const edge = () => element("span", "edge");
    const card = printedCard(tree, node, children.length ? null : partOf.get(node) ?? 0);
    const fork = children.length ? [edge(), element("div", "fork", ...children.map(branch))] : [];
    return element("div", "branch", ...(node === root ? [] : [edge()]), card, ...fork);
  };
  const cut = nodes.filter((node) => node in tree.uncut);
  const made = element(
    "section",
    "sheet",
    element("h2", "", heading, root ? `: below node ${root}` : ""),
    ...(root ? [element("p", "muted", `Where ${ruleInWords(layout, root)}`)] : []),
    branch(root),
  );
  made.style.setProperty("--columns", layout.depth[nodes.at(-1) ?? root] - layout.depth[root] + 1);
  return [made, ...cut.map((node) => element("p", "", muted(`#${node}: `), wholeTest(tree, node)))];
}

/** `part` is where the node's children are: null if they are beside it, and 0 if they are not printed. */
function printedCard(tree, node, part) {
  const isLeaf = !tree.below[node];
  const onward = part ? `Go on in part ${part}` : `${count(tree.below[node])} more nodes`;
  const card = element(
    "div",
    isLeaf ? "printed leaf" : "printed",
    element("b", "", tree.title[node]),
    element("span", "", muted(`#${node}`), outcome(tree, node)),
    muted(tree.evidence[node]),
    nodeBar(tree, node),
    ...(isLeaf || part === null ? [] : [element("i", "", `${onward} \u2192`)]),
  );
  card.dataset.node = node;
  card.style.setProperty("--colour", tree.colour[node]);
  return card;
}
