// Files that are pasted or dropped on a card go into its Attach form, which shows the command before anything is kept.
(() => {
  const button = () => document.querySelector('[data-verb="attach"]');
  const field = () => document.getElementById("f-file");
  const hasFiles = (transfer) => transfer?.types.includes("Files") && button();
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  let waiting = [];

  function add(files) {
    const all = new DataTransfer();
    for (const file of [...field().files, ...files]) all.items.add(file);
    field().files = all.files;
    describe(field());
    field().form.querySelector("[type=submit]").focus();
  }

  function describe({ files, form }) {
    document.getElementById("file-names").replaceChildren(...[...files].map(({ name }) => make("input", { type: "hidden", name: "name", value: name })));
    form.querySelector(".preview").dispatchEvent(new Event("named"));
    // Said here, so that nobody waits for an upload that the server would refuse.
    const { maxBytes, maxFiles } = form.dataset;
    const large = [...files].find(({ size }) => size > maxBytes);
    const fault = large ? `${large.name} is over the limit of ${maxBytes / 2 ** 20} MiB. Compress or split it, or link to it.` : files.length > maxFiles && `Choose at most ${maxFiles} files.`;
    form.querySelector(".refusal")?.remove();
    form.querySelector("[type=submit]").disabled = Boolean(fault);
    if (fault) form.querySelector("footer").prepend(make("p", { className: "notice danger refusal", role: "alert", textContent: fault }));
  }

  function take(event, transfer) {
    document.body.classList.remove("dropping");
    if (!hasFiles(transfer) || !transfer.files.length) return;
    // What is copied from a document comes with a picture of itself.
    if (event.type === "paste" && transfer.types.includes("text/plain") && event.target.matches?.("textarea, input:not([type=file])")) return;
    event.preventDefault();
    if (field()) return add(transfer.files);
    waiting = [...transfer.files];
    button().click();
  }

  document.addEventListener("paste", (event) => take(event, event.clipboardData));
  document.addEventListener("drop", (event) => take(event, event.dataTransfer));
  document.addEventListener("dragover", (event) => {
    if (!hasFiles(event.dataTransfer)) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  document.addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || document.body.classList.remove("dropping"));
  document.addEventListener("change", ({ target }) => target === field() && describe(target));
  document.addEventListener("htmx:afterSettle", () => waiting.length && field() && add(waiting.splice(0)));
  document.addEventListener("htmx:xhr:progress", ({ target, detail }) => {
    if (target === field()?.form && detail.total) Object.assign(document.getElementById("upload"), { hidden: false, value: detail.loaded / detail.total });
  });
})();
