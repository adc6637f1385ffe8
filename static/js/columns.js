// A column loads its next cards as it is scrolled. Its length goes into the address, so live updates keep it.
const AGES_MS = 60_000;
const loading = new Set();

async function load(link) {
  const { more: key, next } = link.dataset;
  if (loading.has(key) || document.body.dataset.under) return;
  loading.add(key);
  const response = await fetch(next).catch(() => null);
  const html = response?.ok && !response.redirected ? await response.text().catch(() => null) : null;
  loading.delete(key);
  if (html === null) return;
  // A live update may have changed where the column ends, or a drawer taken the address.
  if (link.isConnected && link.dataset.next === next && !document.body.dataset.under) append(link, html);
  watch();
}

function append(link, html) {
  const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
  for (const card of content.querySelectorAll("[data-card]")) if (document.getElementById(card.id)) card.remove();
  const address = new URL(location.href);
  address.searchParams.set(link.dataset.more, new URL(link.href).searchParams.get(link.dataset.more));
  history.replaceState(history.state, "", address);
  const heir = link === document.activeElement && content.querySelector("[data-card]");
  link.replaceWith(content);
  if (heir) heir.focus();
}

const observer = new IntersectionObserver(
  (entries) => entries.forEach(({ isIntersecting, target }) => isIntersecting && load(target)),
  { rootMargin: "400px", scrollMargin: "400px" },
);

function watch() {
  observer.disconnect();
  // In a list, only the last group with cards grows by itself: an earlier one would keep the rest out of reach.
  const last = [...document.querySelectorAll(".group:not(.is-empty)")].at(-1)?.querySelector("[data-more]");
  for (const link of [...document.querySelectorAll(".column [data-more]"), last]) if (link) observer.observe(link);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-more]");
  if (!link) return;
  event.preventDefault();
  load(link);
});
document.addEventListener("live:morphed", watch);
// Ages grow with no event.
setInterval(() => document.dispatchEvent(new Event("live:refresh")), AGES_MS);
watch();
