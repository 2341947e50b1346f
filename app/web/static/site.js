// Comforts for every page. Each page works without them.

export function say(words) {
  document.getElementById("spoken").textContent = words;
}

export async function load(address, options) {
  const response = await fetch(address, { signal: AbortSignal.timeout(30_000), ...options });
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", async ({ target }) => {
  if (target.dataset.tickAll) {
    for (const box of document.getElementsByName(target.dataset.tickAll)) box.checked = target.checked;
  }
  if (target.dataset.copy) {
    const source = document.getElementById(target.dataset.copy);
    getSelection().selectAllChildren(source);
    try {
      await navigator.clipboard.writeText(source.textContent);
      target.textContent = "Copied";
    } catch {
      target.textContent = "Selected: copy it with your keyboard"; // only https pages may use the clipboard
    }
    say(target.textContent);
  }
  for (const menu of document.querySelectorAll(".account[open]")) menu.open = menu.contains(target);
});

// A slow part of a page stands as a link, until it has been loaded in the link's place.
for (const link of document.querySelectorAll("[data-include]")) {
  load(link.dataset.include).then((page) => link.replaceWith(page.getElementById(link.id) ?? link));
}

// Work in progress: keep its part of the page fresh until the work ends.
async function refresh() {
  const live = document.querySelector("#live[data-refresh]");
  if (!live) return;
  const fresh = await load(location.href).then((page) => page.getElementById("live"), () => live);
  if (!fresh) return location.reload();
  if (!("refresh" in fresh.dataset)) {
    live.replaceWith(fresh);
    return say(fresh.dataset.say);
  }
  if (fresh !== live && !live.contains(document.activeElement)) live.replaceWith(fresh);
  setTimeout(refresh, 1000);
}
setTimeout(refresh, 500);
