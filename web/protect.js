import { api } from "../../scripts/api.js";
import { candidates } from "./candidates.js";
import { compare } from "./compare.js";
import { element, headline, notice } from "./element.js";
import { faces } from "./faces.js";

const VIEWS = {
  faces: ["Faces", "Click a face to include or exclude it. Click one that was missed to add it"],
  after: ["Compare", "The original on the left, the cloaked photo on the right"],
  cloak: ["Cloak", "The cloak, amplified. Keep it private"],
  seen: ["Model's view", "What the model sees: the cloaked head after its VAE, at a reduced size"],
  candidates: ["Looks", "Click the look that you prefer for each face. Set candidates to get them"],
};
const HINT = "Click a face to include or exclude it, or click one that was missed.";
const addressOf = (file) => api.apiURL(`/view?${new URLSearchParams(file)}`);

/** Protect's result: the tally, then each photo with its faces numbered, and before and after. */
export function protect(node) {
  const widget = node.widgets.find((each) => each.name === "faces");
  widget.hidden = widget.options.hidden = true;
  let album;
  let view = "faces";

  const top = element("div", { className: "myopia-top" });
  const pending = () => top.replaceChildren(headline("You changed the faces. Run again to apply it.", "mixed"));
  const marked = faces(widget, pending);
  const offered = candidates((face, number) => marked.pick(album.photos[chooser.selectedIndex], face, number));
  const slider = compare();
  const ownStages = { faces: marked, candidates: offered };
  const live = element("img", { className: "myopia-live", alt: "The cloak so far" });
  const stage = element("div", { className: "myopia-stage" });
  const chooser = element("select", { ariaLabel: "Photo", onchange: () => draw() });
  const text = element("div", { className: "myopia-text" });
  const reset = element("button", { title: "Forget every click, in every photo", onclick: marked.reset }, "Reset faces");
  const tabs = Object.entries(VIEWS).map(([name, [label, title]]) =>
    element("button", { title, value: name, onclick: () => draw(name) }, label),
  );

  function draw(wanted = view) {
    const photo = album?.photos[chooser.selectedIndex];
    const has = (name) => (name === "candidates" ? photo?.candidates.length : photo?.views[name]);
    view = has(wanted) ? wanted : "faces";
    for (const tab of tabs) Object.assign(tab, { disabled: !has(tab.value), ariaPressed: tab.value === view });
    slider.slider.hidden = slider.zoom.disabled = !photo || view in ownStages;
    chooser.hidden = !photo;
    text.textContent = photo ? [...album.lines, ...photo.lines, "", HINT, ...album.notes].join("\n") : "";
    if (!photo) return stage.replaceChildren();
    stage.replaceChildren((ownStages[view] ?? slider).root);
    if (view === "faces") marked.show(photo, addressOf(photo.views.faces));
    else if (view === "candidates") offered.show(photo.candidates, addressOf);
    else slider.show(addressOf(photo.views.before), addressOf(photo.views[view]));
  }

  function clear(message, tone) {
    album = undefined;
    top.replaceChildren(notice(message, tone));
    draw();
  }

  function show({ myopia_album: [result] = [], myopia_live: [picture] = [] }) {
    if (picture && !album) stage.replaceChildren(Object.assign(live, { src: picture }));
    if (!result) return;
    album = result;
    top.replaceChildren(headline(album.headline, album.tone));
    chooser.replaceChildren(...album.photos.map(({ title }) => element("option", {}, title)));
    draw();
  }

  clear("Run to see each face, and the photo before and after.");
  const left = element("div", {}, element("nav", {}, ...tabs, slider.zoom), stage, slider.slider);
  const right = element("div", {}, chooser, text, element("nav", {}, reset));
  const root = element("div", {}, top, element("div", { className: "myopia-columns" }, left, right));
  return { root, width: 620, height: 340, grows: true, show, clear };
}
