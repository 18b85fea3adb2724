import { element, headline, heightOf, notice } from "./element.js";

const TALLEST = 360;

/** A verdict or score, over its reasons. */
export function card() {
  const root = element("div", {}, notice("Run to see the result here."));
  function show({ myopia_card: [result] = [] }) {
    if (!result) return;
    const text = element("div", { className: "myopia-text" }, result.lines.join("\n"));
    root.replaceChildren(headline(result.headline, result.tone), text);
  }
  const clear = (text, tone) => root.replaceChildren(notice(text, tone));
  return { root, height: 60, show, clear, measure: (width) => Math.min(TALLEST, heightOf(root, width)) };
}
