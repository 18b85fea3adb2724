import { element, notice } from "./element.js";

const SVG = "http://www.w3.org/2000/svg";

/** The training loss, redrawn as it comes in. */
export function loss() {
  const caption = element("div", {}, notice("The loss is drawn here as it trains."));
  const [plot, line] = ["svg", "polyline"].map((tag) => document.createElementNS(SVG, tag));
  plot.setAttribute("viewBox", "0 -0.05 1 1.1");
  plot.setAttribute("preserveAspectRatio", "none");
  plot.append(line);
  function show({ myopia_loss: [{ steps, values } = {}] = [] }) {
    if (!values?.length) return;
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const point = (value, index) => `${index / (values.length - 1 || 1)},${(high - value) / (high - low || 1)}`;
    line.setAttribute("points", values.map(point).join(" "));
    const [first, last] = [values[0], values.at(-1)].map((value) => value.toFixed(3));
    caption.replaceChildren(notice(`Step ${steps}: loss ${last}, from ${first} (moving average)`));
  }
  function clear(text, tone) {
    line.removeAttribute("points");
    caption.replaceChildren(notice(text, tone));
  }
  const root = element("div", {}, caption, element("div", { className: "myopia-stage" }, plot));
  return { root, height: 140, show, clear };
}
