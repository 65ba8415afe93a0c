// What the page says of the whole model: its metrics, an evaluation's plots, importances and parameters.

function describeModel(onFeature) {
  byId("facts").replaceChildren(...model.facts.map((fact) => element("li", "", fact)));
  byId("scores").replaceChildren(...model.scores.map(scoreGroup));
  byId("note").textContent = model.note;
  showPlots();
  listImportances(onFeature);
  fillTerms(byId("parameters"), model.parameters);
  fillTerms(byId("metadata"), model.metadata);
  byId("training").hidden = !model.metadata.length;
  byId("fingerprint").textContent = model.fingerprint;
}

function scoreGroup({ name, note, figures }) {
  const pairs = figures.map(([title, value]) => element("div", "", element("dt", "", title), element("dd", "", value)));
  if (!pairs.length) return element("section", "", element("h2", "", name), muted(note));
  return element("section", "", element("h2", "", name, " ", muted(note)), element("dl", "", ...pairs));
}

/** The evaluation's first row of plots is repeated at the top, small, with its key. */
function showPlots() {
  const plots = byId("evaluation-view").querySelector(".plots");
  if (!plots) return;
  const copies = [...plots.parentNode.children].filter((part) => !part.matches("h3")).map((part) => part.cloneNode(true));
  byId("plots").append(...copies);
  byId("plots").hidden = false;
  for (const plot of byId("plots").querySelectorAll("svg")) {
    plot.setAttribute("viewBox", `0 0 ${plot.getAttribute("width")} ${plot.getAttribute("height")}`);
  }
}

function listImportances(onFeature) {
  const used = [...model.features.keys()]
    .filter((feature) => model.importances[feature] > 0)
    .sort((a, b) => model.importances[b] - model.importances[a]);
  const list = byId("importances");
  for (const feature of used) {
    list.append(meter(model.features[feature], model.importances[feature], NEUTRAL, () => onFeature(feature)));
  }
  const nIdle = model.features.length - used.length;
  if (nIdle) list.append(muted(`${count(nIdle)} ${nIdle === 1 ? "feature adds" : "features add"} nothing.`));
}
