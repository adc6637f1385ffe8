// The box to type in, and the reply that is being written.
(() => {
  const REPLY_REST_MS = 120;
  const PREVIEW_REST_MS = 80;
  const form = document.getElementById("chat-form");
  const { message, _key: key } = form.elements;
  const refusal = document.getElementById("chat-refusal");
  const stored = `chat:${location.pathname}`;
  const post = (url) => fetch(url, { method: "POST", body: new URLSearchParams(new FormData(form)) });
  const parse = (html) => new DOMParser().parseFromString(html, "text/html");
  const rest = (ms) => new Promise((resume) => setTimeout(resume, ms));
  const narrow = matchMedia("(max-width: 900px)");
  let sending = false;
  let following = false;
  let previewTimer = 0;

  // The key is kept with the text, so sending it again after a lost answer or a reload repeats nothing.
  const keep = () => sessionStorage.setItem(stored, JSON.stringify({ text: message.value, key: key.value }));

  function refuse(text) {
    refusal.textContent = text;
    refusal.hidden = !text;
  }

  function preview() {
    clearTimeout(previewTimer);
    const mine = (previewTimer = setTimeout(async () => {
      const html = await post(form.dataset.preview).then((response) => response.text(), () => "");
      const line = parse(html).getElementById("hermes-preview");
      const shown = document.getElementById("chat-preview");
      if (line && mine === previewTimer) shown.textContent = shown.title = line.textContent;
    }, PREVIEW_REST_MS));
  }

  async function send() {
    const text = message.value;
    const response = await post(form.getAttribute("action"));
    if (!response.headers.get("Content-Type")?.includes("json")) {
      const advice = parse(await response.text()).getElementById("advice")?.textContent;
      return refuse(response.redirected ? "You are signed out. Sign in again, and your message will still be here." : (advice ?? `The server answered ${response.status}.`));
    }
    const answer = await response.json();
    refuse(answer.refusal ?? "");
    if (answer.refusal) return;
    // What was typed meanwhile stays.
    if (message.value.startsWith(text)) message.value = message.value.slice(text.length);
    key.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
    if (answer.url !== location.pathname) {
      sessionStorage.removeItem(stored);
      sessionStorage.setItem(`chat:${answer.url}`, JSON.stringify({ text: message.value, key: key.value }));
      return location.assign(answer.url);
    }
    keep();
    preview();
    // The agent that was chosen is now the chat's own, and choosing the earlier one must name it.
    const chosen = form.elements.agent.selectedOptions[0];
    for (const option of form.elements.agent.options) option.value = option === chosen ? "" : option.textContent;
    document.getElementById("chat-scroll").scrollTop = 0;
    document.dispatchEvent(new Event("live:refresh"));
  }

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (sending || !message.value.trim()) return;
    sending = true;
    message.focus();
    await send().catch(() => refuse("The server cannot be reached. Your message is kept: send it again."));
    sending = false;
  });
  form.addEventListener("input", () => {
    keep();
    preview();
  });
  message.addEventListener("keydown", (event) => {
    // On a touch screen there is no Shift+Enter, so Enter makes a line.
    const makesALine = event.shiftKey || (matchMedia("(pointer: coarse)").matches && !event.ctrlKey && !event.metaKey);
    if (event.key !== "Enter" || event.isComposing || makesALine) return;
    event.preventDefault();
    form.requestSubmit();
  });

  async function follow() {
    if (following) return;
    following = true;
    for (let words; !document.hidden && (words = document.querySelector("[data-stream]")); ) {
      const response = await fetch(words.dataset.stream).catch(() => null);
      const html = response?.ok && !response.redirected && (await response.text().catch(() => ""));
      if (html && words.isConnected) Idiomorph.morph(words, [...parse(html).body.childNodes], { morphStyle: "innerHTML" });
      if (html && !words.querySelector(".chat-doing")) document.dispatchEvent(new Event("live:refresh"));
      await rest(html ? REPLY_REST_MS : 10 * REPLY_REST_MS);
    }
    following = false;
  }

  // On a phone a panel would cover the messages, so each starts folded.
  const known = new WeakSet();
  function foldPanels() {
    for (const panel of document.querySelectorAll(".chat-panel")) {
      if (narrow.matches && !known.has(panel)) panel.open = false;
      known.add(panel);
    }
  }

  const kept = JSON.parse(sessionStorage.getItem(stored) ?? "{}");
  if (kept.text) [message.value, key.value] = [kept.text, kept.key];
  document.addEventListener("live:morphed", foldPanels);
  document.addEventListener("live:morphed", follow);
  document.addEventListener("visibilitychange", follow);
  foldPanels();
  preview();
  follow();
})();
