import { element } from "./element.js";

/** A row of pictures for each face: the original, then each candidate as a button. `onPick` is told of a click. */
export function candidates(onPick) {
  const root = element("div", { className: "myopia-candidates" });

  function tile({ face, number, caption, chosen, picture }, addressOf) {
    const image = element("img", { src: addressOf(picture), alt: "", draggable: false });
    if (!number) return element("figure", {}, image, caption);
    const button = element("button", { ariaPressed: chosen, title: `Give face ${face} this look` }, image, caption);
    button.onclick = () => {
      for (const each of button.parentNode.querySelectorAll("button")) each.ariaPressed = each === button;
      onPick(face, number);
    };
    return button;
  }

  function show(offered, addressOf) {
    const rows = Map.groupBy(offered, (each) => each.face).values();
    root.replaceChildren(...[...rows].map((row) => element("div", {}, ...row.map((each) => tile(each, addressOf)))));
  }
  return { root, show };
}
