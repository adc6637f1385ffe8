// What is typed into a form is kept for this tab, under the address that opened it, until it is sent or cancelled.
(() => {
  const SHEETS = "#sheet, [data-sheet]";
  const keyOf = (node) => node.closest?.(SHEETS)?.dataset.draft;
  const draftOf = (key) => JSON.parse(sessionStorage.getItem(key) ?? "{}");
  const named = (form, name) => [...form.elements].filter((field) => field.name === name);

  function mark() {
    for (const button of document.querySelectorAll(":is([data-verb], [data-edit])[hx-get]")) {
      button.toggleAttribute("data-has-draft", `draft:${button.getAttribute("hx-get")}` in sessionStorage);
    }
  }

  function forget(node) {
    sessionStorage.removeItem(keyOf(node));
    mark();
  }

  document.addEventListener("input", ({ target, isTrusted, detail }) => {
    const key = keyOf(target);
    const typed = isTrusted || detail === "picked";
    if (!key || !typed || !target.name || ["file", "password"].includes(target.type)) return;
    // Only the fields that were touched, so that the others start from the card as it then is.
    const values = named(target.form, target.name).map((field) => (field.type === "checkbox" ? field.checked : field.value));
    sessionStorage.setItem(key, JSON.stringify({ ...draftOf(key), [target.name]: values }));
    mark();
  });

  document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
    const form = target.matches(SHEETS) && target.querySelector("form.verb");
    if (!form || detail.requestConfig.verb !== "get") return;
    target.dataset.draft = `draft:${detail.pathInfo.finalRequestPath}`;
    // Once htmx has wired the form up, so that the preview follows.
    queueMicrotask(() => {
      for (const [name, values] of Object.entries(draftOf(target.dataset.draft))) {
        values.forEach((value, index) => {
          const field = named(form, name)[index];
          if (!field) return;
          field[field.type === "checkbox" ? "checked" : "value"] = value;
          field.closest("details")?.setAttribute("open", "");
          field.dispatchEvent(new Event("input", { bubbles: true }));
        });
      }
    });
  });

  document.addEventListener("verb-done", ({ target }) => forget(target), true);
  document.addEventListener("htmx:beforeOnLoad", ({ target, detail }) => detail.xhr.getResponseHeader("HX-Redirect") && forget(target));
  document.addEventListener("click", ({ target }) => target.closest("[data-close]") && forget(target), true);
  document.addEventListener("live:morphed", mark);
  mark();
})();
