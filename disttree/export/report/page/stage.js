// Draw the part of a layout that is in view. Edges go on a canvas, and only the cards that can be read
// become elements, so the cost of a frame hardly depends on the size of the tree.

const WIDEST_EDGE = 40;
const READABLE_SCALE = 0.4; // below this, nodes are plain blocks on the canvas
const LARGEST_SCALE = 2.5;
const MARGIN = { left: 18, right: 50, y: 8 }; // the right one leaves room for the counts of folded nodes

class Stage {
  constructor(box) {
    this.box = box;
    this.canvas = box.querySelector("canvas");
    this.cards = new Map();
    this.view = { x: 0, y: 0, scale: 1 };
    this.measure();
    new ResizeObserver(() => {
      this.measure();
      this.redraw();
    }).observe(box);
  }

  show(layout) {
    Object.assign(this, { layout, tree: layout.tree, selected: 0 });
    this.mark([], null);
  }

  /** Highlight these nodes, the text in them that fits the pattern, and the folds that hide them. */
  mark(nodes, pattern) {
    Object.assign(this, { matches: new Set(nodes), pattern, aboveMatches: new Set() });
    for (const node of nodes) {
      let step = this.tree.parent[node];
      for (; step >= 0 && !this.aboveMatches.has(step); step = this.tree.parent[step]) this.aboveMatches.add(step);
    }
    for (const card of this.cards.values()) card.remove();
    this.cards.clear();
    this.redraw();
  }

  measure() {
    const { clientWidth, clientHeight } = this.box;
    if (!clientWidth && this.room) return; // it is hidden, and will come back as it was
    this.room = {
      width: Math.max(1, clientWidth - MARGIN.left - MARGIN.right),
      height: Math.max(1, clientHeight - 2 * MARGIN.y),
    };
  }

  get fittingScale() {
    return Math.min(1.15, this.room.width / this.layout.width, this.room.height / this.layout.height);
  }

  /** Once cards cannot be read, columns stop closing up, so that a tall tree is not drawn as a line. */
  get xScale() {
    return Math.max(this.view.scale, Math.min(READABLE_SCALE, this.room.width / this.layout.width));
  }

  /** Show all that is unfolded, or as much about the root as `leastScale` allows. */
  fit(leastScale = 0) {
    const { layout, room } = this;
    const scale = Math.max(leastScale, this.fittingScale);
    const reach = Math.min(layout.height, room.height / scale) / 2; // so that no room is spent past an end
    const middle = Math.max(reach, Math.min(layout.height - reach, layout.y[0]));
    this.view = { y: MARGIN.y + room.height / 2 - middle * scale, scale };
    this.view.x = MARGIN.left + Math.max(0, room.width - layout.width * this.xScale) / 2;
    this.redraw();
  }

  pan(x, y) {
    this.view.x += x;
    this.view.y += y;
    this.redraw();
  }

  /** The point at (x, y) stays where it is. */
  zoom(factor, x, y) {
    const { view, xScale } = this;
    const smallest = Math.min(view.scale, this.fittingScale / 2);
    const scale = Math.min(LARGEST_SCALE, Math.max(smallest, view.scale * factor));
    this.view = { y: y - (y - view.y) * scale / view.scale, scale };
    this.view.x = x - (x - view.x) * this.xScale / xScale;
    this.redraw();
  }

  /** Zoom about the selected node if it is in view, and otherwise about the middle. */
  zoomStep(factor) {
    const { x, y } = this.place(this.selected);
    const { clientWidth: width, clientHeight: height } = this.box;
    const isInView = x >= 0 && x <= width && y >= 0 && y <= height;
    this.zoom(factor, isInView ? x : width / 2, isInView ? y : height / 2);
  }

  /** The middle of a node's left edge, on the screen. */
  place(node) {
    const { x, y, scale } = this.view;
    return { x: x + this.layout.x(node) * this.xScale, y: y + this.layout.y[node] * scale };
  }

  /** Change the layout, keeping this node still on the screen. */
  keeping(node, change) {
    const before = this.place(node);
    change();
    const after = this.place(node);
    this.pan(before.x - after.x, before.y - after.y);
  }

  /** Below `leastScale`, it also zooms in to full size. */
  bringIntoView(node, leastScale = READABLE_SCALE) {
    const before = this.place(node);
    if (this.view.scale < leastScale) this.zoom(1 / this.view.scale, before.x, before.y);
    const { x, y } = this.place(node);
    const { room, view: { scale } } = this;
    const half = CARD.height * scale / 2;
    const into = (value, low, high) => Math.max(low, Math.min(high, value)) - value;
    this.pan(
      into(x, MARGIN.left, MARGIN.left + room.width - CARD.width * scale),
      into(y, MARGIN.y + half, MARGIN.y + room.height - half),
    );
  }

  /** The shown node nearest to a point on the screen, if one is within a few pixels. */
  nodeAt(x, y) {
    const { scale } = this.view;
    let [nearest, least] = [null, 6];
    for (const node of this.layout.shown) {
      const at = this.place(node);
      const distance = Math.hypot(
        Math.max(0, at.x - x, x - at.x - CARD.width * this.xScale),
        Math.max(0, Math.abs(y - at.y) - CARD.height * scale / 2),
      );
      if (distance < least) [nearest, least] = [node, distance];
    }
    return nearest;
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.draw();
    });
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.box;
    if (!width) return;
    const { tree, xScale, view: { scale } } = this;
    const [cardWidth, cardHeight] = [CARD.width * xScale, CARD.height * scale];
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);

    const onPath = new Set(this.layout.path(this.selected));
    const inView = [];
    for (const node of this.layout.shown) {
      const at = this.place(node);
      if (at.x + PITCH.x * xScale < 0 || at.x - PITCH.x * xScale > width) continue;
      if (at.y > -cardHeight && at.y < height + cardHeight) inView.push(node);
      if (node === 0) continue;
      const from = this.place(tree.parent[node]);
      if (Math.max(at.y, from.y) < -cardHeight || Math.min(at.y, from.y) > height + cardHeight) continue;
      if (Math.hypot(at.x - from.x, at.y - from.y) < 1.5) continue; // the blocks would cover it
      pen.globalAlpha = onPath.has(node) ? 0.95 : 0.4;
      this.drawEdge(pen, node, { x: from.x + cardWidth, y: from.y }, at);
    }

    pen.globalAlpha = 1;
    const isReadable = scale >= READABLE_SCALE;
    if (!isReadable) this.drawBlocks(pen, inView, Math.max(2, cardWidth), Math.max(2, cardHeight));
    // The selected card always exists, since a screen reader follows it.
    this.placeCards(new Set([...(isReadable ? inView : []), this.selected]));
  }

  /** Bands leave a parent side by side, so they add up to the band that entered it. */
  drawEdge(pen, node, from, to) {
    const { share, parent, colour } = this.tree;
    const widest = WIDEST_EDGE * this.view.scale;
    const width = share[node] * widest;
    const start = from.y + (this.layout.elderShare[node] - share[parent[node]] / 2) * widest;
    const [end, bend] = [to.y - width / 2, (from.x + to.x) / 2];
    const lean = Math.max(-width, Math.min(width, (end - start) / 4)) / 2; // keeps a steep band wide
    pen.fillStyle = pen.strokeStyle = colour[node];
    pen.beginPath();
    pen.moveTo(from.x, start);
    pen.bezierCurveTo(bend + lean, start, bend + lean, end, to.x, end);
    if (width > 0.5) {
      pen.lineTo(to.x, end + width);
      pen.bezierCurveTo(bend - lean, end + width, bend - lean, start + width, from.x, start + width);
      pen.fill();
    }
    pen.stroke();
  }

  drawBlocks(pen, nodes, width, height) {
    const block = (node, colour, rim) => {
      const { x, y } = this.place(node);
      pen.fillStyle = colour;
      pen.fillRect(x - rim, y - height / 2 - rim, width + 2 * rim, height + 2 * rim);
    };
    for (const node of nodes) block(node, this.tree.colour[node], 0);
    for (const node of nodes) if (this.matches.has(node)) block(node, "#f2c200", 1);
    block(this.selected, "#1f2937", 2);
  }

  placeCards(nodes) {
    for (const [node, card] of this.cards) {
      if (!nodes.has(node)) {
        card.remove();
        this.cards.delete(node);
      }
    }
    const { layout, view: { scale } } = this;
    for (const node of nodes) {
      if (!this.cards.has(node)) this.cards.set(node, this.box.appendChild(makeCard(layout, node, this.pattern)));
      const card = this.cards.get(node);
      const { x, y } = this.place(node);
      card.style.transform = `translate(${x}px, ${y - CARD.height * scale / 2}px) scale(${scale})`;
      card.classList.toggle("match", this.matches.has(node));
      card.querySelector(".fold")?.classList.toggle("match", !layout.isOpen[node] && this.aboveMatches.has(node));
      card.ariaSelected = node === this.selected;
      if (layout.nChildren[node] && card.ariaExpanded !== String(Boolean(layout.isOpen[node]))) {
        card.ariaExpanded = Boolean(layout.isOpen[node]);
        card.querySelector(".fold").textContent = layout.isOpen[node] ? "\u2212" : `+${count(this.tree.below[node])}`;
      }
    }
    this.box.setAttribute("aria-activedescendant", `node-${this.selected}`);
  }
}
