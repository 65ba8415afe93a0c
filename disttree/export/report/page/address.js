// The tree, node and view in the URL, as `#tree=3&node=17&view=leaves`, for links and for going back.

const ADDRESS_DELAY = 120; // browsers refuse a URL that changes as fast as a key repeats
let addressTimer = 0;

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const number = (name) => (/^\d+$/.test(fields.get(name)) ? Number(fields.get(name)) : 0);
  return { tree: number("tree"), node: number("node"), view: fields.get("view") };
}

/** It replaces the entry in the history, so that Back leaves the report. */
function writeAddress({ tree, node, view }) {
  const fields = Object.entries({ tree, node, view: view !== "tree" && view }).filter(([, value]) => value);
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => {
    try {
      history.replaceState(null, "", location.href.split("#")[0] + (fields.length ? `#${new URLSearchParams(fields)}` : ""));
    } catch {
      // A page in a sandboxed frame has no URL of its own to change.
    }
  }, ADDRESS_DELAY);
}
