// Which nodes are unfolded, and where they lie: a column for each depth, and a row for each end of a branch.
// Parents are numbered before their children, so plain loops do, however deep the tree is.

const CARD = { width: 196, height: 64 };
const PITCH = { x: 244, y: 72 };

class Layout {
  constructor(tree) {
    this.tree = tree;
    this.size = tree.parent.length;
    this.depth = new Int32Array(this.size);
    this.firstChild = new Int32Array(this.size);
    this.nChildren = new Int32Array(this.size);
    this.elderShare = new Float64Array(this.size); // of the siblings before each node
    for (let node = 1; node < this.size; node++) {
      const parent = tree.parent[node];
      this.depth[node] = this.depth[parent] + 1;
      if (this.nChildren[parent]++ === 0) this.firstChild[parent] = node;
      else this.elderShare[node] = this.elderShare[node - 1] + tree.share[node - 1];
    }
    this.isOpen = new Uint8Array(this.size);
    this.y = new Float64Array(this.size);
    this.reset();
  }

  /** A node's left edge; `y` holds its middle. */
  x(node) {
    return this.depth[node] * PITCH.x;
  }

  children(node) {
    return Array.from({ length: this.nChildren[node] }, (_, branch) => this.firstChild[node] + branch);
  }

  /** From the root down to the node. */
  path(node) {
    const nodes = [];
    for (let step = node; step >= 0; step = this.tree.parent[step]) nodes.push(step);
    return nodes.reverse();
  }

  reset() {
    this.isOpen.fill(0);
    for (const node of this.tree.firstView.slice(1)) this.isOpen[this.tree.parent[node]] = 1;
    this.arrange();
  }

  unfoldAll() {
    this.isOpen = Uint8Array.from(this.nChildren, (n) => n > 0);
    this.arrange();
  }

  toggle(node) {
    this.isOpen[node] = this.nChildren[node] > 0 && !this.isOpen[node];
    this.arrange();
  }

  reveal(node) {
    const folded = this.path(node).slice(0, -1).filter((step) => !this.isOpen[step]);
    for (const step of folded) this.isOpen[step] = 1;
    if (folded.length) this.arrange();
  }

  arrange() {
    const { y, isOpen, firstChild, nChildren } = this;
    const waiting = [0];
    let [nRows, deepest] = [0, 0];
    this.shown = []; // depth first
    while (waiting.length) {
      const node = waiting.pop();
      this.shown.push(node);
      deepest = Math.max(deepest, this.depth[node]);
      if (!isOpen[node]) y[node] = PITCH.y * nRows++ + CARD.height / 2;
      else for (let branch = nChildren[node] - 1; branch >= 0; branch--) waiting.push(firstChild[node] + branch);
    }
    for (let index = this.shown.length - 1; index >= 0; index--) {
      const node = this.shown[index];
      if (isOpen[node]) y[node] = (y[firstChild[node]] + y[firstChild[node] + nChildren[node] - 1]) / 2;
    }
    this.width = deepest * PITCH.x + CARD.width;
    this.height = (nRows - 1) * PITCH.y + CARD.height;
  }

  /** The next shown node in the same column: above for a step of -1, and below for 1. The root has its children. */
  neighbour(node, step) {
    if (node === 0) return this.children(0).at(step < 0 ? 0 : -1) ?? 0;
    const column = this.shown.filter((other) => this.depth[other] === this.depth[node]);
    return column[column.indexOf(node) + step] ?? node;
  }
}
