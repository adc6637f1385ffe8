// The sheet that holds a command's form, and the small controls around it. One form is open at a time.
(() => {
  const SHEETS = "#sheet, [data-sheet]";
  const TOAST_MS = 6000;
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  let opener = null;
  // The button of a half-typed form in the page, which a modal one has pushed aside.
  let interrupted = null;

  function toast(text, { link = "", tone = "" } = {}) {
    const note = make("p", { className: `toast ${tone}`, textContent: text });
    if (link) {
      note.append(" ", make("a", { href: link, textContent: "Open" }));
      note.lastChild.dataset.drawer = "";
    }
    document.getElementById("toasts").replaceChildren(note);
    setTimeout(() => note.remove(), TOAST_MS);
  }

  function close(sheet) {
    sheet.close?.();
    sheet.replaceChildren();
    const card = opener?.closest("[data-card]")?.dataset.card;
    const heir = document.querySelector("#drawer[open] #drawer-card") ?? document.querySelector(`#page [data-card="${card}"]`);
    (opener?.isConnected ? opener : heir)?.focus({ preventScroll: true });
    if (interrupted?.isConnected) interrupted.click();
    interrupted = null;
  }

  // A modal form covers the toasts, and keeps what was typed, so a fault is shown inside it.
  function fail(source, text) {
    const footer = source.closest("form.verb")?.querySelector("footer");
    if (!footer) return toast(text, { tone: "danger" });
    footer.querySelector(".refusal")?.remove();
    footer.prepend(make("p", { className: "notice danger refusal", role: "alert", textContent: text }));
  }

  const parse = (xhr) => new DOMParser().parseFromString(xhr.responseText, "text/html");

  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    // A refusal comes back as the form, with an error's status.
    if (detail.isError && parse(detail.xhr).querySelector("body > form.verb")) {
      detail.shouldSwap = true;
      detail.isError = false;
    }
  });
  document.addEventListener("htmx:responseError", ({ detail: { elt, xhr } }) => {
    const signedOut = xhr.status === 401 && "You are signed out. Sign in again in another tab, and reload.";
    fail(elt, signedOut || parse(xhr).getElementById("advice")?.textContent || `The server answered ${xhr.status}.`);
  });
  document.addEventListener("htmx:sendError", ({ detail }) => fail(detail.elt, "The server cannot be reached. Try again."));

  document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
    if (!target.matches(SHEETS) || !target.firstElementChild) return;
    for (const other of document.querySelectorAll("[data-sheet]:has(form)")) {
      if (other === target) continue;
      if (target.showModal) interrupted = document.querySelector(`[data-has-draft][hx-target="#${other.id}"]`);
      other.replaceChildren();
    }
    if (target.showModal && !target.open) target.showModal();
    const fields = ".fields :is(input:not([type=hidden], [type=checkbox]), textarea, select), [type=submit]";
    const first = target.querySelector("[data-first]") ?? target.querySelector(fields);
    // A phone's keyboard would cover the button, and a chosen answer needs no typing.
    const isChosen = first?.name === "note" && first.value && matchMedia("(pointer: coarse)").matches;
    (isChosen ? target.querySelector("[type=submit]") : first)?.focus();
    if (detail.requestConfig.verb === "get" && first?.matches("textarea, input:not([type])")) first.selectionStart = first.value.length;
    (target.querySelector(".refusal") ?? target).scrollIntoView({ block: "nearest" });
  });
  document.addEventListener("verb-done", ({ target, detail }) => {
    close(target.closest?.(SHEETS) ?? document.getElementById("sheet"));
    toast(detail.text, { link: detail.card && `/c/${detail.card}/` });
    document.dispatchEvent(new Event("live:refresh"));
  });
  document.addEventListener("toast", ({ detail }) => toast(detail.text, detail));
  document.addEventListener("live:morphed", () => htmx.process(document.body));
  // Escape closes a dialog by itself.
  document.addEventListener("close", ({ target }) => target.id === "sheet" && !target.open && target.firstChild && close(target), true);

  document.addEventListener("click", async ({ target }) => {
    const button = target.closest("[data-verb], [data-edit]");
    if (button) opener = button.closest("details.menu")?.querySelector("summary") ?? button;
    for (const menu of document.querySelectorAll("details.menu[open]")) {
      if (button || !menu.contains(target)) menu.open = false;
    }
    const canceller = target.closest("[data-close]");
    if (canceller?.form?.elements._page) history.back();
    else if (canceller?.closest(SHEETS)) close(canceller.closest(SHEETS));
    const copier = target.closest("[data-copy]");
    if (copier) {
      try {
        await navigator.clipboard.writeText(copier.dataset.copy);
        copier.lastChild.textContent = "Copied";
      } catch {
        fail(copier, `This browser does not allow copying here. The line is: ${copier.dataset.copy}`);
      }
    }
  });

  // A stale form comes back ready to be sent again, and the second half of a double click must not do that.
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("form.verb [type=submit]")) event.preventDefault();
  });

  document.addEventListener("input", ({ target }) => {
    if (!("repeats" in target.dataset) || !target.value) return;
    const next = Object.assign(target.cloneNode(), { value: "" });
    next.removeAttribute("id");
    delete target.dataset.repeats;
    target.after(next);
  });

  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) event.target.closest("form.verb")?.requestSubmit();
    if (event.key !== "Escape" || event.defaultPrevented || event.isComposing || document.querySelector("dialog:modal")) return;
    const menu = document.querySelector("details.menu[open]");
    const sheet = document.querySelector("[data-sheet]:has(form)");
    if (menu) {
      menu.open = false;
      menu.querySelector("summary").focus();
    } else if (sheet) close(sheet);
    // So that the drawer around it stays.
    if (menu || sheet) event.preventDefault();
  });

  document.querySelectorAll(".toast").forEach((note) => setTimeout(() => note.remove(), TOAST_MS));
})();
