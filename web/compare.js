import { element } from "./element.js";

/** Before and after with a slider. At 100% a pixel of the photo is a pixel of the screen, and dragging pans. */
export function compare() {
  const state = { zoomed: false, x: 0.5, y: 0.5 };
  const [before, after] = ["Original", "Cloaked"].map((alt) => element("img", { alt, draggable: false }));
  const root = element("div", { className: "myopia-compare" }, before, element("div", { className: "myopia-over" }, after));
  const slider = element("input", { type: "range", ariaLabel: "Before and after" });
  const zoom = element("button", { title: "Zoom to the photo's own pixels, and drag to pan" }, "100%");

  function draw() {
    // The canvas scales the whole panel, and the screen may have several pixels to each of the page's.
    const magnified = (root.getBoundingClientRect().width / root.offsetWidth || 1) * devicePixelRatio;
    const [width, height] = [before.naturalWidth, before.naturalHeight];
    const scale = state.zoomed ? 1 / magnified : Math.min(root.offsetWidth / width, root.offsetHeight / height);
    const [x, y] = (state.zoomed ? [state.x, state.y] : [0.5, 0.5]).map((share) => `${-100 * share}%`);
    for (const image of [before, after]) {
      Object.assign(image.style, { width: `${width * scale}px`, height: `${height * scale}px`, translate: `${x} ${y}` });
    }
    root.style.setProperty("--split", `${slider.value}%`);
    zoom.ariaPressed = state.zoomed;
  }

  function drag(event) {
    if (!root.hasPointerCapture(event.pointerId)) return;
    const [frame, picture] = [root, before].map((each) => each.getBoundingClientRect());
    const clamp = (share) => Math.min(1, Math.max(0, share));
    if (state.zoomed) {
      state.x = clamp(state.x - event.movementX / picture.width);
      state.y = clamp(state.y - event.movementY / picture.height);
    } else {
      slider.value = (100 * (event.clientX - frame.left)) / frame.width;
    }
    draw();
  }

  root.onpointermove = drag;
  root.onpointerdown = (event) => {
    event.stopPropagation(); // or the newer renderer would drag the node
    root.setPointerCapture(event.pointerId);
    drag(event);
  };
  zoom.onclick = () => {
    state.zoomed = !state.zoomed;
    draw();
  };
  before.onload = slider.oninput = root.onpointerenter = draw;
  new ResizeObserver(draw).observe(root);

  function show(left, right) {
    before.src = left;
    after.src = right;
    draw();
  }
  return { root, slider, zoom, show };
}
