// The review page: single keys, the photo's zoom, and answers that bring the next item without a reload.

import { load, say } from "./site.js";

const main = document.querySelector("main");
const find = (selector) => main.querySelector(selector);
const GLANCE_MILLISECONDS = 300; // longer than the gap in a double press
const keysAreOn = () => localStorage.getItem("fieldcheck keys") !== "off";

function prepare() {
  main.classList.toggle("no-keys", !keysAreOn());
  find("#shortcuts")?.toggleAttribute("checked", keysAreOn());
  const photo = find("[data-zoom] img");
  if (photo) {
    const giveUp = () => ([photo.parentElement.hidden, photo.parentElement.nextElementSibling.hidden] = [true, false]);
    photo.addEventListener("error", giveUp);
    if (photo.complete) photo.decode().catch(giveUp);
  }
}

function show(page) {
  main.replaceChildren(...page.querySelector("main").childNodes);
  history.replaceState(null, "", find("#review").dataset.address);
  prepare();
  const mistyped = find("[aria-invalid]");
  if (!mistyped) scrollTo(0, 0);
  (mistyped ?? find("h1")).focus();
  say(find("#notice").textContent);
}

function fail(cause, link) {
  find("#notice").textContent = "";
  Object.assign(find("#unsaved"), { hidden: false, textContent: `Not saved. ${cause} ` });
  if (link) find("#unsaved").append(link);
  scrollTo(0, 0);
}

main.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!("swap" in form.dataset)) return;
  event.preventDefault();
  // A second press must not answer for an item that has not been seen yet.
  if (main.ariaBusy) return;
  main.ariaBusy = "true";
  const address = submitter?.getAttribute("formaction") ?? form.action;
  const body = new URLSearchParams(new FormData(form, submitter));
  try {
    const page = await load(address, { method: "POST", body, headers: { "X-Swap": "1" } });
    if (page.getElementById("review")) show(page);
    else fail(page.getElementById("cause")?.textContent ?? "The server could not take it. Try again.", page.getElementById("sign-in"));
  } catch {
    fail("The server did not answer. Check your connection, then try again.");
  } finally {
    setTimeout(() => (main.ariaBusy = null), GLANCE_MILLISECONDS);
  }
});

function zoom(steps) {
  const frame = find("dialog div");
  const before = Number(frame.style.getPropertyValue("--scale") || 1);
  const after = Math.min(Math.max(before * 2 ** steps, 1), 8);
  const [x, y] = [frame.scrollLeft + frame.clientWidth / 2, frame.scrollTop + frame.clientHeight / 2];
  frame.style.setProperty("--scale", after);
  frame.scrollTo((x * after) / before - frame.clientWidth / 2, (y * after) / before - frame.clientHeight / 2);
}

main.addEventListener("click", (event) => {
  const { target } = event;
  if (target.closest("[data-zoom]")) {
    event.preventDefault();
    find("dialog").showModal();
  } else if (target.closest("[data-scale]")) {
    zoom(Number(target.closest("[data-scale]").dataset.scale));
  } else if (target.id === "shortcuts") {
    localStorage.setItem("fieldcheck keys", target.checked ? "on" : "off");
    main.classList.toggle("no-keys", !target.checked);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const key = event.key.toLowerCase();
  if (find("dialog[open]")) {
    if (key === "z") find("dialog").close();
    else if ("+=-".includes(key)) zoom(key === "-" ? -1 : 1);
  } else if (event.target.matches("input[type=text]")) {
    // A note is no verdict, so Enter only leaves it.
    if (key === "escape" || (key === "enter" && event.target.name === "note")) {
      event.preventDefault();
      find("h1").focus({ preventScroll: true });
    }
  } else if (keysAreOn() && !event.repeat) {
    const control = find(`[data-key="${CSS.escape(key)}"]:not([hidden])`);
    if (!control) return;
    event.preventDefault();
    if (control.matches("input")) control.focus();
    else control.click();
  }
});

prepare();
