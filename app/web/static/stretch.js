// Dragging across a site's plot chooses those days. The form below the plot does the same without this.

const DRAG_PIXELS = 8;
const CLOSER = 12; // times, for a click between points that are too many to be links
const box = document.querySelector(".box[data-start]");
const form = document.querySelector("form.days");

function dayAt(share) {
  const [start, end] = [Number(box.dataset.start), Number(box.dataset.end)];
  const moment = new Date(1000 * (start + share * (end - start)));
  return moment.toLocaleDateString("sv", { timeZone: box.dataset.zone }); // Swedish dates are ISO's
}

function choose(...shares) {
  [form.elements.since.value, form.elements.until.value] = shares.sort((a, b) => a - b).map(dayAt);
  form.submit();
}

box?.addEventListener("dragstart", (event) => event.preventDefault());
box?.addEventListener("pointerdown", (down) => {
  if (down.button) return;
  const { left, width } = box.getBoundingClientRect();
  const share = ({ clientX }) => Math.min(Math.max((clientX - left) / width, 0), 1);
  const isDrag = ({ clientX }) => Math.abs(clientX - down.clientX) > DRAG_PIXELS;
  const shade = document.createElementNS(box.namespaceURI, "rect");
  const dragging = new AbortController();
  const on = (type, listener) => addEventListener(type, listener, { signal: dragging.signal });
  const stop = () => (dragging.abort(), shade.remove());

  on("pointermove", (move) => {
    if (!isDrag(move)) return;
    const [from, length] = [Math.min(share(down), share(move)), Math.abs(share(move) - share(down))];
    const drawn = { class: "chosen", x: `${100 * from}%`, width: `${100 * length}%`, height: "100%" };
    for (const [name, value] of Object.entries(drawn)) shade.setAttribute(name, value);
    box.append(shade);
  });
  on("pointercancel", stop);
  on("pointerup", (up) => {
    stop();
    if (isDrag(up)) choose(share(down), share(up));
    else if (box.querySelector(".own.dots") && !up.target.closest("a")) {
      choose(share(up) - 0.5 / CLOSER, share(up) + 0.5 / CLOSER);
    }
  });
});
