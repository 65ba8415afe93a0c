// The keyboard, and the toolbar's buttons that do the same.

const ZOOM_STEP = 1.4;

function listenToKeys(explorer) {
  const { stage } = explorer;
  const goTo = (node) => explorer.goTo(node);
  const actions = {
    ArrowLeft: (node) => goTo(Math.max(0, stage.tree.parent[node])),
    ArrowRight: (node) => goTo(stage.layout.firstChild[node] || node),
    ArrowUp: (node) => goTo(stage.layout.neighbour(node, -1)),
    ArrowDown: (node) => goTo(stage.layout.neighbour(node, 1)),
    Home: () => goTo(0),
    End: () => goTo(stage.layout.size - 1),
    Enter: (node) => explorer.toggle(node),
    " ": (node) => explorer.toggle(node),
    "+": () => stage.zoomStep(ZOOM_STEP),
    "=": () => stage.zoomStep(ZOOM_STEP),
    "-": () => stage.zoomStep(1 / ZOOM_STEP),
    0: () => stage.fit(),
    "/": () => byId("search").focus(),
  };

  /** The tree has the keys unless the focus is on something that needs them. */
  function isForTree({ target, key }) {
    if (target === stage.box) return true;
    if (target === document.body) return key !== " "; // which scrolls a page
    return target.matches("button, summary") && key !== "Enter" && key !== " ";
  }

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    if (explorer.view !== "tree" || !isForTree(event)) return;
    event.preventDefault();
    stage.box.focus(); // a screen reader follows the selection only from there
    actions[event.key](stage.selected);
  });

  const buttons = {
    "zoom-in": actions["+"],
    "zoom-out": actions["-"],
    fit: actions[0],
    "unfold-all": () => {
      stage.layout.unfoldAll();
      stage.fit();
    },
    reset: () => explorer.reset(),
  };
  for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
}
