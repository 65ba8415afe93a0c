// The buttons that put a rule on the clipboard.

let noticeTimer = 0;

function copyButtons(layout, node) {
  const asSql = button("copy", "Copy SQL", () => copy(ruleInSql(layout, node), `as SQL for ${model.dialect}`));
  Object.assign(asSql, { disabled: !layout.tree.sql, title: layout.tree.whyNoSql ?? `For ${model.dialect}` });
  return [button("copy", "Copy", () => copy(ruleInWords(layout, node), "in words")), asSql];
}

async function copy(text, form) {
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    isCopied = copyByCommand(text);
  }
  byId("copied").value = isCopied ? `Copied the rule ${form}.` : "This browser forbids copying. Select the text.";
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => { byId("copied").value = ""; }, 2500);
}

/** A page that came by plain HTTP, or is in a frame, has only the older way. */
function copyByCommand(text) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return isCopied;
}
