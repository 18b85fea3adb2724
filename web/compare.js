import { api } from "../../scripts/api.js";
import { element } from "./element.js";

// What is shown right of the slider, against the original on its left.
const VIEWS = {
  after: ["Cloaked", "The original on the left, the cloaked photo on the right"],
  cloak: ["Cloak", "The cloak, amplified. Keep it private"],
  seen: ["Model's view", "What the model sees: the cloaked head after its VAE, at a reduced size"],
};

/** Before and after with a slider. At 100% a pixel of the photo is a pixel of the screen, and dragging pans. */
export function compare() {
  const state = { photos: [], view: "after", zoomed: false, x: 0.5, y: 0.5 };
  const [before, after] = ["Original", "Cloaked"].map((alt) => element("img", { alt, draggable: false, hidden: true }));
  const stage = element("div", { className: "myopia-stage" }, before, element("div", { className: "myopia-over" }, after));
  const slider = element("input", { type: "range", ariaLabel: "Before and after" });
  const chooser = element("select", { ariaLabel: "Photo", hidden: true });
  const note = element("div", { className: "myopia-text" }, "Run to compare the photo before and after.");
  const button = (label, title, change) => element("button", { title, onclick: () => draw(change()) }, label);
  const tabs = Object.entries(VIEWS).map(([view, texts]) => button(...texts, () => ({ view })));
  const zoom = button("100%", "Zoom to the photo's own pixels, and drag to pan", () => ({ zoomed: !state.zoomed }));

  function draw(change = {}) {
    Object.assign(state, change);
    const photo = state.photos[chooser.selectedIndex];
    // The canvas scales the whole panel, and the screen may have several pixels to each of the page's.
    const magnified = (stage.getBoundingClientRect().width / stage.offsetWidth || 1) * devicePixelRatio;
    const [width, height] = [before.naturalWidth, before.naturalHeight];
    const scale = state.zoomed ? 1 / magnified : Math.min(stage.offsetWidth / width, stage.offsetHeight / height);
    for (const [image, view] of [[before, "before"], [after, state.view]]) {
      const source = photo && api.apiURL(`/view?${new URLSearchParams(photo[view])}`);
      if (source && image.getAttribute("src") !== source) image.src = source;
      image.hidden = !source;
      const [x, y] = (state.zoomed ? [state.x, state.y] : [0.5, 0.5]).map((share) => `${-100 * share}%`);
      Object.assign(image.style, { width: `${width * scale}px`, height: `${height * scale}px`, translate: `${x} ${y}` });
    }
    stage.style.setProperty("--split", `${slider.value}%`);
    tabs.forEach((tab, index) => (tab.ariaPressed = Object.keys(VIEWS)[index] === state.view));
    zoom.ariaPressed = state.zoomed;
  }

  function drag(event) {
    if (!stage.hasPointerCapture(event.pointerId)) return;
    const [frame, picture] = [stage, before].map((each) => each.getBoundingClientRect());
    const clamp = (share) => Math.min(1, Math.max(0, share));
    if (!state.zoomed) slider.value = (100 * (event.clientX - frame.left)) / frame.width;
    else {
      state.x = clamp(state.x - event.movementX / picture.width);
      state.y = clamp(state.y - event.movementY / picture.height);
    }
    draw();
  }

  stage.onpointermove = drag;
  stage.onpointerdown = (event) => {
    event.stopPropagation(); // or the newer renderer would drag the node
    stage.setPointerCapture(event.pointerId);
    drag(event);
  };
  before.onload = slider.oninput = chooser.onchange = stage.onpointerenter = () => draw();
  new ResizeObserver(() => draw()).observe(stage);

  function show({ myopia_views: photos, myopia_note: [summary] }) {
    chooser.replaceChildren(...photos.map(({ title }) => element("option", {}, title)));
    chooser.hidden = photos.length < 2;
    note.textContent = summary;
    draw({ photos });
  }
  const root = element("div", {}, element("nav", {}, ...tabs, zoom), chooser, stage, slider, note);
  return { root, key: "myopia_views", height: 400, grows: true, show };
}
