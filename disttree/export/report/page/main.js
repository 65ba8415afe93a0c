// Join the parts, and open what the URL names.

makeRoomForClassNames(byId("stage"));
const explorer = new Explorer();

describeModel((feature) => explorer.search.findSplitsOn(feature));
if (model.ensemble) {
  const { treeNames, losses } = model.ensemble;
  const picker = Object.assign(byId("picker"), { hidden: false });
  for (const name of treeNames) picker.append(element("option", "", name));
  picker.addEventListener("change", () => explorer.showTree(picker.selectedIndex));
  if (losses) describeLosses(losses);
}
for (const tab of explorer.tabs) {
  tab.hidden = !byId(`${tab.dataset.view}-view`).children.length;
  tab.addEventListener("click", () => explorer.showView(tab.dataset.view));
}
byId("plots").addEventListener("toggle", () => explorer.refit());

listenToKeys(explorer);
listenToPrinting(explorer);
listenToGestures(explorer.stage, (target, { x, y }) => {
  const card = target.closest(".card");
  const node = card ? Number(card.dataset.node) : explorer.stage.nodeAt(x, y);
  if (node === null) return;
  if (target.matches(".fold")) explorer.toggle(node);
  else explorer.goTo(node);
});
addEventListener("hashchange", () => explorer.open(readAddress()));
explorer.open(readAddress());
