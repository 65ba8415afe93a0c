// Small builders. Strings become text nodes, so nothing in a model is ever read as markup.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...content) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...content.map(leftToRight));
  return made;
}

/** After a Hebrew or Arabic name, a browser would draw `1 < x <= 2` as `1 < 2 => x`. An unseen mark stops that. */
const leftToRight = (part) => (hasRightToLeftNames && part.replace ? part.replace(/[<>]/g, "\u200e$&") : part);

function button(className, text, onClick) {
  const made = element("button", className, text);
  made.addEventListener("click", onClick);
  return made;
}

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const muted = (text) => element("span", "muted", text);
const count = (number) => number.toLocaleString("en-US");
const figure = (number) => (Math.abs(number) >= 1000 && Math.abs(number) < 1e15
  ? count(Math.round(number))
  : String(Number(number.toPrecision(4))));

function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return share < 1 && share >= 0.9995 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

/** Stretches are [start, stop, colour], on a scale from 0 to 1. */
function bar(stretches) {
  return element("span", "bar", ...stretches.map(([start, stop, background]) => {
    const part = element("span");
    Object.assign(part.style, { left: `${100 * start}%`, width: `${100 * (stop - start)}%`, background });
    return part;
  }));
}

/** A node's class shares, or its prediction and spread. */
function nodeBar(tree, node) {
  if (!tree.labels) return bar(tree.bar[node]);
  let stop = 0;
  return bar(tree.labels[node].map((label, index) =>
    [stop, stop += tree.labelShares[node][index], model.classes[label][1]]));
}

/** A label with its share as a number and a bar. With `onClick` it is a button. */
function meter(label, share, colour, onClick) {
  const parts = [element("span", "", label), muted(percent(share)), bar([[0, share, colour]])];
  const made = element(onClick ? "button" : "div", "meter", ...parts);
  if (onClick) made.addEventListener("click", onClick);
  return made;
}

function swatch(colour) {
  const made = element("span", "swatch");
  made.style.background = colour;
  return made;
}

const legendEntry = ([words, colour]) => element("li", "", colour ? swatch(colour) : "", words);

function fillTerms(list, pairs) {
  list.replaceChildren(...pairs.flatMap(([term, value]) => [element("dt", "", term), element("dd", "", value)]));
}
