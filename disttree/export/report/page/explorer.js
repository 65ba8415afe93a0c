// Which tree, node and view are shown. Every control is set from here, so none can disagree.

const FIRST_VIEW_SCALE = matchMedia("(pointer: coarse)").matches ? 0.85 : 0.6;

class Explorer {
  constructor() {
    this.stage = new Stage(byId("stage"));
    this.search = new Search(this);
    this.leaves = new LeafTable(this);
    this.tabs = [...document.querySelectorAll("nav button")];
    this.view = "tree";
  }

  /** Whatever an address names that the report lacks is passed over. */
  open({ tree, node, view }) {
    this.showView("tree"); // the stage can be measured only while it shows
    const index = tree < trees.length ? tree : 0;
    if (index !== this.treeIndex) this.showTree(index);
    this.goTo(node < this.stage.layout.size ? node : 0);
    if (this.tabs.some((tab) => tab.dataset.view === view && !tab.hidden)) this.showView(view);
  }

  showTree(index) {
    this.treeIndex = byId("picker").selectedIndex = index;
    this.stage.show(new Layout(trees[index]));
    byId("legend").replaceChildren(...trees[index].legend.map(legendEntry));
    this.reset();
    if (this.view === "leaves") this.leaves.show(this.stage.layout);
  }

  showView(view) {
    this.view = view;
    for (const tab of this.tabs) {
      tab.ariaCurrent = tab.dataset.view === view;
      byId(`${tab.dataset.view}-view`).hidden = tab.dataset.view !== view;
    }
    this.stage.measure();
    if (view === "leaves") this.leaves.show(this.stage.layout);
    this.remember();
  }

  reset() {
    this.stage.layout.reset();
    this.search.clear();
    this.select(0);
    this.refit();
  }

  refit() {
    this.stage.measure();
    this.stage.fit(FIRST_VIEW_SCALE);
    this.stage.bringIntoView(this.stage.selected);
  }

  select(node) {
    const { stage } = this;
    stage.selected = node;
    describeNode(stage.layout, node, stage.pattern, (child) => {
      this.goTo(child);
      stage.box.focus(); // the button that had the focus is gone
    });
    this.leaves.markSelected();
    stage.redraw();
    this.remember();
  }

  goTo(node) {
    const { stage } = this;
    stage.keeping(stage.selected, () => stage.layout.reveal(node));
    this.select(node);
    stage.bringIntoView(node);
  }

  toggle(node) {
    const { stage, stage: { layout } } = this;
    stage.keeping(node, () => layout.toggle(node));
    this.select(node);
    if (layout.isOpen[node]) stage.bringIntoView(layout.firstChild[node]);
    stage.bringIntoView(node);
  }

  remember() {
    writeAddress({ tree: this.treeIndex, node: this.stage.selected, view: this.view });
  }
}
