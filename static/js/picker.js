// A field that takes a card searches by title, and ends up holding the card's id.
(() => {
  const isPicker = (node) => node.matches?.("form.verb [role=combobox]");
  const listOf = (field) => document.getElementById(field.getAttribute("aria-controls"));
  let asking = null;

  function shut(field) {
    asking?.abort();
    listOf(field)?.replaceChildren();
    listOf(field)?.toggleAttribute("hidden", true);
    field.ariaExpanded = "false";
    field.removeAttribute("aria-activedescendant");
  }

  function point(field, option) {
    for (const each of listOf(field).children) each.ariaSelected = String(each === option);
    if (option) field.setAttribute("aria-activedescendant", option.id);
    else field.removeAttribute("aria-activedescendant");
  }

  async function offer(field) {
    asking?.abort();
    asking = new AbortController();
    const near = [...field.form.querySelectorAll("[type=hidden]:is([name=id], [name=parent], [name=child])")][0]?.value ?? "";
    const query = new URLSearchParams({ q: field.value, near, board: field.form.elements.board?.value ?? "" });
    // With no answer the field still takes an id, and submitting says what is wrong.
    const reply = fetch(`/pick/?${query}`, { signal: asking.signal, redirect: "manual" });
    const markup = await reply.then((response) => response.ok && response.text()).catch(() => "");
    if (!markup || document.activeElement !== field) return;
    Object.assign(listOf(field), { innerHTML: markup, hidden: false });
    field.ariaExpanded = "true";
    point(field, field.value && listOf(field).querySelector("[data-value]"));
  }

  function pick(field, option) {
    field.value = option.dataset.value;
    field.parentElement.querySelector("small").textContent = option.querySelector(".grow").textContent;
    shut(field);
    field.dispatchEvent(new CustomEvent("input", { bubbles: true, detail: "picked" }));
  }

  document.addEventListener("focusin", ({ target }) => isPicker(target) && !target.value && offer(target));
  document.addEventListener("focusout", ({ target }) => isPicker(target) && asking?.abort());
  document.addEventListener("input", ({ target, isTrusted }) => {
    if (!isTrusted || !isPicker(target)) return;
    point(target, null);
    // A whole id needs no choosing.
    if (/^t_[0-9a-f]{8}$/.test(target.value)) shut(target);
    else offer(target);
  });
  // The field keeps the focus.
  document.addEventListener("mousedown", (event) => event.target.closest(".options") && event.preventDefault());
  document.addEventListener("click", ({ target }) => {
    const option = target.closest(".options [data-value]");
    const open = [...document.querySelectorAll('form.verb [aria-expanded="true"]')];
    if (option) pick(open.find((field) => field === document.activeElement) ?? open[0], option);
    else open.filter((field) => field !== target).forEach(shut);
  });
  document.addEventListener(
    "keydown",
    (event) => {
      const { target: field, key } = event;
      if (!isPicker(field) || listOf(field).hidden || event.isComposing) return;
      const options = [...listOf(field).querySelectorAll("[data-value]")];
      const at = options.findIndex((option) => option.ariaSelected === "true");
      if (key === "Tab") return shut(field);
      if (key === "ArrowDown") point(field, options[(at + 1) % options.length]);
      else if (key === "ArrowUp") point(field, options.at(Math.max(at, 0) - 1));
      else if (key === "Enter" && at >= 0) pick(field, options[at]);
      else if (key === "Escape") shut(field);
      else return;
      event.preventDefault();
      event.stopPropagation();
    },
    true,
  );
})();
