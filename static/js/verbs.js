// The sheet that holds a command's form, and the small controls around it.
(() => {
  const sheet = () => document.getElementById("sheet");
  const TOAST_MS = 6000;
  let opener = null;

  function toast(text, { link = "", tone = "" } = {}) {
    const note = Object.assign(document.createElement("p"), { className: `toast ${tone}`, textContent: text });
    if (link) note.append(" ", Object.assign(document.createElement("a"), { href: link, textContent: "Open" }));
    document.getElementById("toasts").replaceChildren(note);
    setTimeout(() => note.remove(), TOAST_MS);
  }

  function close() {
    sheet().close?.();
    sheet().replaceChildren();
    if (opener?.isConnected) opener.focus();
  }

  // A modal form covers the toasts, and keeps what was typed, so a fault is shown inside it.
  function fail(source, text) {
    const footer = source.closest("form.verb")?.querySelector("footer");
    if (!footer) return toast(text, { tone: "danger" });
    footer.querySelector(".refusal")?.remove();
    footer.prepend(Object.assign(document.createElement("p"), { className: "notice danger refusal", role: "alert", textContent: text }));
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

  document.addEventListener("htmx:afterSwap", ({ target }) => {
    if (target !== sheet() || !target.firstElementChild) return;
    if (target.showModal && !target.open) target.showModal();
    const fields = ".fields :is(input:not([type=hidden], [type=checkbox]), textarea, select), [type=submit]";
    (target.querySelector("[data-first]") ?? target.querySelector(fields))?.focus();
    (target.querySelector(".refusal") ?? target).scrollIntoView({ block: "nearest" });
  });
  document.addEventListener("verb-done", ({ detail }) => {
    close();
    toast(detail.text, { link: detail.card && `/c/${detail.card}/` });
    document.dispatchEvent(new Event("live:refresh"));
  });
  document.addEventListener("live:morphed", () => htmx.process(document.body));
  // Escape closes a dialog by itself.
  document.addEventListener("close", ({ target }) => target === sheet() && !target.open && target.replaceChildren(), true);

  document.addEventListener("click", async ({ target }) => {
    const button = target.closest("[data-verb]");
    if (button) opener = button;
    for (const menu of document.querySelectorAll("details.menu[open]")) {
      if (button || !menu.contains(target)) menu.open = false;
    }
    if (target.closest("[data-close]")) {
      if (target.form?.elements._page) history.back();
      else close();
    }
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
    if (event.key === "Escape") document.querySelectorAll("details.menu[open]").forEach((menu) => (menu.open = false));
  });

  document.querySelectorAll(".toast").forEach((note) => setTimeout(() => note.remove(), TOAST_MS));
})();
