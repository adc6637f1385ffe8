// Counts what needs this founder in the tab's title, and tells them of it while they look elsewhere.
(() => {
  const REST_MS = 1000;
  let count = 0;
  let prefix = "";
  let cursor = "";
  let wanted = false;
  let asking = false;

  function retitle() {
    const bare = document.title.startsWith(prefix) ? document.title.slice(prefix.length) : document.title;
    prefix = count ? `(${count > 99 ? "99+" : count}) ` : "";
    if (document.title !== prefix + bare) document.title = prefix + bare;
  }

  function tell({ title, body, path }) {
    if (document.hasFocus() || window.Notification?.permission !== "granted" || localStorage.getItem("quiet")) return;
    // One tag, so that several tabs leave one notification.
    const note = new Notification(title, { body, tag: `cockpit:${path}`, icon: "/static/mark.svg" });
    note.onclick = () => {
      note.close();
      // Another tab, as this one may hold a half-typed comment.
      if (location.pathname === path) window.focus();
      else window.open(path);
    };
  }

  async function ask() {
    const response = await fetch(`/notifications/news/?after=${cursor}`, { redirect: "manual" });
    if (!response.ok) return;
    const news = await response.json();
    ({ count, cursor } = news);
    retitle();
    if (news.message) tell(news.message);
  }

  async function look() {
    wanted = true;
    if (asking) return;
    asking = true;
    while (wanted) {
      wanted = false;
      // The page itself shows a lost connection.
      await ask().catch(() => {});
      await new Promise((resume) => setTimeout(resume, REST_MS));
    }
    asking = false;
  }

  new MutationObserver(retitle).observe(document.head, { childList: true, subtree: true });
  document.addEventListener("live:changed", look);
  // Whatever happened while the connection was lost sent no signal.
  new MutationObserver((changes) => {
    if (changes.some(({ oldValue }) => oldValue === "lost") && document.body.dataset.connection === "live") look();
  }).observe(document.body, { attributeFilter: ["data-connection"], attributeOldValue: true });
  look();
})();
