// Swaps in the current page, where a reload would close the folds that the reader opened.
const toggled = new Map();
const every = 1000 * Number(document.body.dataset.refresh);

document.addEventListener("click", (event) => {
  const fold = event.target.closest("summary")?.parentElement;
  if (fold) toggled.set(fold.id, !fold.open);
});

async function refresh() {
  const reply = await fetch(location.origin + location.pathname + location.search, { cache: "no-store", signal: AbortSignal.timeout(10000) });
  if (!reply.ok) throw new Error(reply.statusText);
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const [id, open] of toggled) fresh.getElementById(id)?.toggleAttribute("open", open);
  document.title = fresh.title;
  if (getSelection().isCollapsed) document.querySelector("main").replaceWith(fresh.querySelector("main"));
}

async function keepCurrent() {
  if (!document.hidden) document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  setTimeout(keepCurrent, every);
}

setTimeout(keepCurrent, every);
