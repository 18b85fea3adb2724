import { element } from "./element.js";

/** A verdict or score, over its reasons. */
export function card() {
  const root = element("div", {}, element("p", { className: "myopia-quiet" }, "Run to see the result here."));
  function show({ myopia_card: [{ headline, lines, tone }] }) {
    const title = element("strong", { className: "myopia-headline" }, headline);
    title.dataset.tone = tone;
    root.replaceChildren(title, element("div", { className: "myopia-text" }, lines.join("\n")));
  }
  return { root, key: "myopia_card", height: 150, show };
}
