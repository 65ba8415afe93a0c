// Join the parts, and answer the pointer and the keyboard.

const { model, trees } = JSON.parse(byId("data").textContent);
const stage = new Stage(byId("stage"));
const ZOOM_STEP = 1.4;
const FIRST_VIEW_SCALE = 0.6;

function showTree(tree) {
  stage.show(new Layout(tree));
  describeTree(tree);
  stage.measure(); // the legend may have taken some room
  reset();
}

function reset() {
  stage.layout.reset();
  byId("search").value = "";
  mark(null);
  select(0);
  stage.fit(FIRST_VIEW_SCALE);
}

function select(node) {
  stage.selected = node;
  describeNode(model, stage.layout, node, (child) => {
    goTo(child);
    stage.box.focus(); // the button that had the focus is gone
  });
  stage.redraw();
}

function goTo(node) {
  stage.keeping(stage.selected, () => stage.layout.reveal(node));
  select(node);
  stage.bringIntoView(node);
}

function toggle(node) {
  const { layout } = stage;
  stage.keeping(node, () => layout.toggle(node));
  select(node);
  if (layout.isOpen[node]) stage.bringIntoView(layout.firstChild[node]);
  stage.bringIntoView(node);
}

/** Highlight the nodes that pass a test, or with null, none. */
function mark(test) {
  stage.matches = new Set(test ? [...stage.tree.parent.keys()].filter(test) : []);
  byId("found").value = test ? `${count(stage.matches.size)} found` : "";
  stage.redraw();
}

function goToNextMatch() {
  const matches = [...stage.matches];
  if (!matches.length) return;
  const index = (matches.indexOf(stage.selected) + 1) % matches.length;
  byId("found").value = `${count(index + 1)} of ${count(matches.length)}`;
  goTo(matches[index]);
}

function search(text) {
  const { title, clause } = stage.tree;
  const wanted = text.trim().toLowerCase();
  if (/^#\d+$/.test(wanted)) mark((node) => node === Number(wanted.slice(1)));
  else mark(wanted ? (node) => `${title[node]}\n${clause[node]}`.toLowerCase().includes(wanted) : null);
}

function markSplitsOn(feature) {
  byId("search").value = "";
  mark((node) => stage.tree.feature[node] === feature);
  goToNextMatch();
}

const KEYS = {
  ArrowLeft: (node) => goTo(Math.max(0, stage.tree.parent[node])),
  ArrowRight: (node) => goTo(stage.layout.firstChild[node] || node),
  ArrowUp: (node) => goTo(stage.layout.neighbour(node, -1)),
  ArrowDown: (node) => goTo(stage.layout.neighbour(node, 1)),
  Home: () => goTo(0),
  End: () => goTo(stage.layout.size - 1),
  Enter: toggle,
  " ": toggle,
  "+": () => stage.zoomStep(ZOOM_STEP),
  "=": () => stage.zoomStep(ZOOM_STEP),
  "-": () => stage.zoomStep(1 / ZOOM_STEP),
  0: () => stage.fit(),
  "/": () => byId("search").focus(),
};

const BUTTONS = {
  "zoom-in": KEYS["+"],
  "zoom-out": KEYS["-"],
  fit: KEYS[0],
  "unfold-all": () => {
    stage.layout.unfoldAll();
    stage.fit();
  },
  reset,
};

function listenToKeys() {
  stage.box.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
    event.preventDefault();
    KEYS[event.key](stage.selected);
  });
  byId("search").addEventListener("input", (event) => search(event.target.value));
  byId("search").addEventListener("keydown", (event) => event.key === "Enter" && goToNextMatch());
}

function listenToPointer() {
  const { box } = stage;
  const onStage = ({ clientX, clientY }) => {
    const { left, top } = box.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  let press = null;
  box.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    press = { target: event.target, x: event.clientX, y: event.clientY, isDrag: false };
    box.setPointerCapture(event.pointerId);
  });
  box.addEventListener("pointermove", ({ clientX: x, clientY: y, isPrimary }) => {
    if (!press || !isPrimary || (!press.isDrag && Math.hypot(x - press.x, y - press.y) < 4)) return;
    stage.pan(x - press.x, y - press.y);
    Object.assign(press, { x, y, isDrag: true });
  });
  box.addEventListener("pointerup", (event) => {
    if (press && !press.isDrag) click(press.target, ...onStage(event));
  });
  box.addEventListener("lostpointercapture", () => { press = null; });
  box.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) stage.pan(-event.deltaX, 0);
    else stage.zoom(Math.exp(-pixels / 400), ...onStage(event));
  }, { passive: false });
}

function click(target, x, y) {
  const card = target.closest(".card");
  const node = card ? Number(card.dataset.node) : stage.nodeAt(x, y);
  if (node !== null) (target.matches(".fold") ? toggle : goTo)(node);
}

for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", action);
listenToKeys();
listenToPointer();
describeModel(model, markSplitsOn);
if (model.ensemble) describeEnsemble(model.ensemble, (index) => showTree(trees[index]));
showTree(trees[0]);
