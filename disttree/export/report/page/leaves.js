// The table of leaves. It sorts them all, and makes rows for only the first.

const LEAVES_AT_A_TIME = 50;

class LeafTable {
  constructor(explorer) {
    this.explorer = explorer;
    this.order = { column: "share", sign: -1 };
    this.label = model.classes.length === 2 ? 1 : 0;
    const classes = byId("leaves-class");
    classes.parentNode.hidden = !trees[0].labels;
    for (const [name] of model.classes) classes.append(element("option", "", name));
    classes.addEventListener("change", () => {
      this.label = classes.selectedIndex;
      this.order = { column: "class", sign: -1 };
      this.show(this.layout);
    });
    byId("more-leaves").addEventListener("click", () => this.addRows());
  }

  /** Each has what to show for a node, and what to sort it by. */
  columns() {
    const { layout, layout: { tree }, label } = this;
    const shareColumn = (title, key, words = percent) =>
      ({ title, key, cell: (node) => (Number.isFinite(key(node)) ? words(key(node)) : "\u2013") });
    const columns = {
      node: { title: "Leaf", key: (node) => node, cell: (node) => this.link(node), sign: 1 },
      rule: { title: "Rule", className: "words rule", cell: (node) => ruleInWords(layout, node) },
      prediction: {
        title: tree.isScore ? "Step" : "Prediction",
        className: "words",
        key: (node) => (tree.label ?? tree.rank)[node],
        cell: (node) => element("span", "", swatch(tree.colour[node]), outcome(tree, node)),
        sign: tree.label ? 1 : -1,
      },
    };
    if (tree.labels) {
      const own = (node) => classShare(tree, node, label);
      columns.confidence = shareColumn("Confidence", (node) => classShare(tree, node, tree.label[node]));
      columns.class = shareColumn("Class share", own);
      columns.lift = shareColumn("Lift", (node) => own(node) / own(0), (lift) => lift.toFixed(2));
    }
    if (tree.spread) {
      const title = capitalised(tree.spreadName);
      columns.spread = { title, key: (node) => tree.spreadRank[node], cell: (node) => tree.spread[node], sign: 1 };
    }
    columns.rows = { title: tree.sizeName, key: (node) => tree.rows[node], cell: (node) => count(tree.rows[node]) };
    columns.share = shareColumn(`Share of the ${tree.sharesOf}`, (node) => tree.share[node]);
    columns.copy = { title: "", cell: (node) => element("span", "", ...copyButtons(layout, node)) };
    return columns;
  }

  link(node) {
    const made = button("link", node + (this.layout.tree.below[node] ? "+" : ""), () => {
      this.explorer.showView("tree");
      this.explorer.goTo(node);
      this.explorer.stage.box.focus();
    });
    return Object.assign(made, { title: "Show it in the tree" });
  }

  show(layout) {
    this.layout = layout;
    const columns = this.columns();
    const { tree } = layout;
    const { key } = columns[this.order.column];
    const place = (node) => (Number.isFinite(key(node)) ? this.order.sign * key(node) : Number.MAX_VALUE);
    this.nodes = [...tree.parent.keys()].filter((node) => !layout.nChildren[node]);
    this.nodes.sort((a, b) => place(a) - place(b) || tree.share[b] - tree.share[a]);
    byId("leaves-class").selectedIndex = this.label;
    byId("leaves").tHead.rows[0].replaceChildren(...Object.entries(columns).map((each) => this.heading(...each)));
    byId("leaves").tBodies[0].replaceChildren();
    this.addRows();
  }

  heading(name, { title, key, className, sign = -1 }) {
    const isSorted = this.order.column === name;
    const sort = () => {
      this.order = { column: name, sign: isSorted ? -this.order.sign : sign };
      this.show(this.layout);
      byId("leaves").querySelector("[aria-sort] button").focus();
    };
    const made = element("th", className, key ? button("", title, sort) : element("span", "", title));
    if (isSorted) made.ariaSort = this.order.sign > 0 ? "ascending" : "descending";
    return made;
  }

  addRows() {
    const [body, columns] = [byId("leaves").tBodies[0], Object.values(this.columns())];
    for (const node of this.nodes.slice(body.rows.length, body.rows.length + LEAVES_AT_A_TIME)) {
      const row = element("tr", "", ...columns.map(({ className, cell }) => element("td", className, cell(node))));
      row.dataset.node = node;
      row.addEventListener("click", () => this.explorer.goTo(node));
      body.append(row);
    }
    const isCut = this.nodes.some((node) => this.layout.tree.below[node]);
    byId("leaves-count").textContent = `${count(body.rows.length)} of ${count(this.nodes.length)}, on the training rows.`
      + (isCut ? " A + marks a node whose leaves this report leaves out." : "");
    byId("more-leaves").hidden = body.rows.length === this.nodes.length;
    this.markSelected();
  }

  markSelected() {
    const selected = String(this.explorer.stage.selected);
    for (const row of byId("leaves").tBodies[0].rows) row.ariaCurrent = row.dataset.node === selected;
  }
}
