// Comments on a diff's lines. They are drafts in this browser until they become the reason of a request for changes.
(() => {
  const { review: card, commit } = document.getElementById("review").dataset;
  const diff = document.getElementById("diff");
  const panel = document.getElementById("drafts");
  const storageKey = `line-comments:${card}`;
  const QUOTED = 160;

  // Read afresh each time, as another tab may have written.
  const drafts = () => JSON.parse(localStorage.getItem(storageKey) ?? "{}");
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

  // A comment is tied to a version of a file, so it never shows on a line that it was not written for.
  function describe(line) {
    const file = line.closest(".file").dataset;
    const removed = line.classList.contains("removed");
    const number = Number(line.dataset.line);
    const key = [removed ? `old:${file.old}` : `new:${file.new}`, number, file.path].join(":");
    return { key, path: file.path, number, removed };
  }

  function place(draft) {
    const remarks = [draft.removed && "a removed line", draft.commit !== commit && `as of ${draft.commit.slice(0, 12)}`];
    const said = remarks.filter(Boolean).join(", ");
    return `${draft.path}:${draft.number}${said && ` (${said})`}`;
  }

  const inOrder = () => Object.values(drafts()).sort((a, b) => a.path.localeCompare(b.path) || a.number - b.number);
  const asReason = () => inOrder().map((draft) => `${place(draft)}\n> ${draft.quote}\n\n${draft.text}`).join("\n\n");

  function store(key, draft) {
    const { [key]: _, ...others } = drafts();
    localStorage.setItem(storageKey, JSON.stringify(draft?.text ? { ...others, [key]: draft } : others));
    list();
  }

  function list() {
    if (!panel) return;
    const items = inOrder().map((draft) => {
      const remove = element("button", { type: "button", className: "button quiet small", textContent: "Delete" });
      remove.addEventListener("click", () => {
        store(draft.key, null);
        show();
      });
      const item = element("li");
      item.append(element("code", { textContent: place(draft) }), remove, element("p", { textContent: draft.text }));
      return item;
    });
    panel.querySelector("ol").replaceChildren(...items);
    panel.hidden = !items.length;
  }

  function editorOf(line) {
    if (!line.nextElementSibling?.matches(".comment")) {
      line.after(document.getElementById("comment-editor").content.cloneNode(true));
    }
    return line.nextElementSibling.querySelector("textarea");
  }

  function show() {
    if (!diff) return;
    const saved = drafts();
    for (const comment of diff.querySelectorAll(".comment:not(:focus-within)")) comment.remove();
    for (const { key, path, number, text } of Object.values(saved)) {
      const lines = diff.querySelectorAll(`.file[data-path="${CSS.escape(path)}"] .line[data-line="${number}"]`);
      const line = [...lines].find((each) => describe(each).key === key);
      if (line) editorOf(line).value = text;
    }
    // One stop for the Tab key in each stretch of lines; the arrow keys do the rest.
    for (const lines of diff.querySelectorAll(".lines")) lines.querySelector(".line > button")?.setAttribute("tabindex", "0");
    list();
  }

  function leave(comment, { keep }) {
    const line = comment.previousElementSibling;
    if (!keep) store(describe(line).key, null);
    if (!keep || !comment.querySelector("textarea").value.trim()) comment.remove();
    line.querySelector("button").focus();
  }

  diff?.addEventListener("click", ({ target }) => {
    const action = target.closest("[data-comment]")?.dataset.comment;
    if (action) leave(target.closest(".comment"), { keep: action === "done" });
    else if (target.closest(".can-comment .line > button")) editorOf(target.closest(".line")).focus();
  });

  diff?.addEventListener("input", ({ target }) => {
    const line = target.closest(".comment").previousElementSibling;
    const quote = [...line.querySelector("code").textContent.trim()].slice(0, QUOTED).join("");
    store(describe(line).key, { ...describe(line), commit, quote, text: target.value.trim() });
  });

  diff?.addEventListener("keydown", (event) => {
    const comment = event.target.closest(".comment");
    const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
    if (comment && (event.key === "Escape" || (event.key === "Enter" && (event.metaKey || event.ctrlKey)))) {
      event.preventDefault();
      leave(comment, { keep: true });
    } else if (step && event.target.matches(".line > button") && !(event.metaKey || event.ctrlKey || event.altKey)) {
      event.preventDefault();
      const stops = [...diff.querySelectorAll(".file[open] .line > button")];
      stops[stops.indexOf(event.target) + step]?.focus();
    }
  });

  document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
    if (diff?.contains(target)) return show();
    const count = inOrder().length;
    if (target.id !== "sheet" || detail.requestConfig.verb !== "get" || !count) return;
    const reason = target.querySelector('form[action="/do/request-changes/"] [name=reason]');
    if (reason) {
      reason.value = asReason();
      // Once htmx has settled, the preview is listening.
      target.addEventListener("htmx:afterSettle", () => reason.dispatchEvent(new Event("input", { bubbles: true })), { once: true });
    }
    const textContent = `An approval does not send your ${count === 1 ? "comment" : `${count} comments`}. Request changes does.`;
    target.querySelector('form[action="/do/approve/"] footer')?.prepend(element("p", { className: "notice warning", textContent }));
  });

  document.addEventListener("verb-done", ({ target }) => {
    if (!target.matches('form[action="/do/request-changes/"], form[action="/do/approve/"]')) return;
    localStorage.removeItem(storageKey);
    show();
  });

  window.addEventListener("storage", ({ key }) => key === storageKey && show());
  show();
})();
