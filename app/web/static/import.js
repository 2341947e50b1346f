// The upload's steps replace one part of the page, so that the chosen file stays chosen.

import { load } from "./site.js";

const form = document.getElementById("upload");
const working = document.getElementById("working");
const steps = () => document.getElementById("steps");

form.elements.file.addEventListener("change", () => {
  for (const choice of steps().querySelectorAll("select, input")) choice.value = "";
  form.requestSubmit(form.querySelector("[value=preview]"));
});

async function showProgress() {
  const page = await load(working.dataset.address).catch(() => null);
  const words = page?.getElementById("progress")?.textContent;
  working.querySelector("span").textContent = words ?? "A large file can take some minutes.";
}

form.addEventListener("submit", async (event) => {
  if (event.submitter.value === "refused") return; // a download leaves the page as it is
  event.preventDefault();
  const body = new FormData(form, event.submitter);
  [form.inert, working.hidden] = [true, false];
  const ticking = event.submitter.value === "import" && setInterval(showProgress, 2000);
  let page;
  try {
    page = await load(form.action, { method: "POST", body, signal: null });
  } catch {}
  clearInterval(ticking);
  [form.inert, working.hidden] = [false, true];
  if (page?.getElementById("steps")) {
    steps().replaceWith(page.getElementById("steps"));
    (steps().querySelector("[aria-invalid], #trial") ?? steps()).focus();
  } else if (page?.getElementById("live")) {
    location.assign(page.getElementById("live").dataset.address);
  } else {
    const cause = page?.getElementById("cause")?.textContent;
    const textContent = cause ?? "The file did not get through, or has changed. Choose it again: nothing is stored twice.";
    steps().prepend(Object.assign(document.createElement("p"), { className: "problem", role: "alert", textContent }));
    form.elements.file.value = "";
  }
});
