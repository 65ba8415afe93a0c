// Find nodes by their own tests, and step through the matches.

const MATCH_SCALE = 0.7; // the least at which a match is easy to read

class Search {
  constructor(explorer) {
    Object.assign(this, { explorer, stage: explorer.stage, box: byId("search") });
    this.box.addEventListener("input", () => this.find(this.box.value.trim()));
    this.box.addEventListener("keydown", (event) => event.key === "Enter" && this.step(event.shiftKey ? -1 : 1));
    byId("previous").addEventListener("click", () => this.step(-1));
    byId("next").addEventListener("click", () => this.step(1));
  }

  clear() {
    this.box.value = "";
    this.mark(null);
  }

  find(text) {
    const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    if (/^#\d+$/.test(text)) this.mark((node) => node === Number(text.slice(1)));
    else if (text) this.mark((node) => pattern.test(wholeTest(this.stage.tree, node)), pattern);
    else this.mark(null);
    this.explorer.select(this.stage.selected); // the panel marks the text too
  }

  /** Choosing the same feature again goes on to its next split. */
  findSplitsOn(feature) {
    this.box.value = "";
    this.mark((node) => this.stage.tree.feature[node] === feature);
    this.explorer.showView("tree");
    this.step(1);
    byId("tree-view").scrollIntoView({ block: "nearest" }); // in a small window, the importances are far below it
  }

  /** Highlight the nodes that pass a test, or with null, none. */
  mark(test, pattern = null) {
    this.matches = test ? [...this.stage.tree.parent.keys()].filter(test) : [];
    this.stage.mark(this.matches, pattern);
    byId("found").value = test ? `${count(this.matches.length)} found` : "";
    byId("previous").disabled = byId("next").disabled = !this.matches.length;
  }

  step(direction) {
    const { matches } = this;
    if (!matches.length) return;
    const current = matches.indexOf(this.stage.selected);
    const from = current < 0 && direction < 0 ? 0 : current;
    const index = (from + direction + matches.length) % matches.length;
    byId("found").value = `${count(index + 1)} of ${count(matches.length)}`;
    this.explorer.goTo(matches[index]);
    this.stage.bringIntoView(matches[index], MATCH_SCALE);
  }
}
