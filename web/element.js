/** Children that are strings become text, never markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Returns the height that a panel's text takes at this width. */
export function heightOf(root, width) {
  const copy = root.cloneNode(true);
  copy.style.cssText = `position: fixed; visibility: hidden; contain: none; height: auto; min-height: 0; width: ${width}px`;
  document.body.append(copy);
  const height = copy.offsetHeight;
  copy.remove();
  return height;
}

/** A coloured band of text. `tone` is a verdict, or "good", "mixed" or "bad". */
export function headline(text, tone = "") {
  const band = element("strong", { className: "myopia-headline" }, text);
  band.dataset.tone = tone;
  return band;
}

/** What a panel says while it has no result: an error if it has a `tone`. */
export function notice(text, tone) {
  return element("p", { className: tone ? "myopia-error" : "myopia-quiet", role: tone ? "alert" : null }, text);
}
