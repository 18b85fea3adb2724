import { element } from "./element.js";

const PENDING = { cloak: "#0969da", leave: "#57606a" };
const percent = (share) => `${100 * share}%`;

/**
 * The photo with its faces numbered. A click on a face includes or excludes it, and a click elsewhere adds one.
 * The clicks are kept in `widget` under each photo's key, and `onChange` is told of each.
 */
export function faces(widget, onChange) {
  const image = element("img", { alt: "The photo with its faces numbered", draggable: false });
  const frame = element("div", { className: "myopia-photo" });
  const root = element("div", {}, frame);
  let photo;

  function allClicks() {
    try {
      return JSON.parse(widget.value || "{}");
    } catch {
      return {};
    }
  }
  const clicks = () => ({ include: [], exclude: [], add: [], pick: {}, ...allClicks()[photo.key] });

  function store(value) {
    widget.value = value;
    widget.callback?.(value);
    draw();
    onChange();
  }
  const change = (changes) => store(JSON.stringify({ ...allClicks(), [photo.key]: { ...clicks(), ...changes } }));

  function willBeCloaked(face) {
    const { include, exclude } = clicks();
    return !exclude.includes(face.number) && (face.cloaked || include.includes(face.number));
  }

  function toggle(face) {
    const others = (numbers) => numbers.filter((number) => number !== face.number);
    const lists = { include: others(clicks().include), exclude: others(clicks().exclude) };
    lists[willBeCloaked(face) ? "exclude" : "include"].push(face.number);
    change(lists);
  }

  function marker(label, title, [left, top, right, bottom], colour, changed, onClick) {
    const button = element("button", { title, ariaLabel: title }, element("span", {}, label));
    const place = { left, top, width: right - left, height: bottom - top };
    for (const [side, share] of Object.entries(place)) button.style[side] = percent(share);
    button.style.setProperty("--colour", colour);
    button.dataset.changed = changed;
    button.onclick = (event) => {
      event.stopPropagation();
      onClick();
    };
    return button;
  }

  function faceMarker(face) {
    const cloak = willBeCloaked(face);
    const changed = cloak !== face.cloaked;
    const colour = changed ? PENDING[cloak ? "cloak" : "leave"] : face.colour;
    const title = `${face.text} Click to ${cloak ? "leave it as it is" : "cloak it"}.`;
    return marker(face.number, title, face.box, colour, changed, () => toggle(face));
  }

  function addedMarker(point, index) {
    const [x, y] = point.map((pixel, axis) => pixel / photo.size[axis]);
    const remove = () => change({ add: clicks().add.toSpliced(index, 1) });
    const box = [x - 0.012, y - 0.012, x + 0.012, y + 0.012];
    return marker("+", "A face that you added. Click to take it back.", box, PENDING.cloak, true, remove);
  }

  function resize() {
    if (!photo) return;
    const scale = Math.min(root.offsetWidth / photo.size[0], root.offsetHeight / photo.size[1]);
    Object.assign(frame.style, { width: `${photo.size[0] * scale}px`, height: `${photo.size[1] * scale}px` });
  }

  function draw() {
    if (!photo) return;
    resize();
    frame.replaceChildren(image, ...photo.faces.map(faceMarker), ...clicks().add.map(addedMarker));
  }

  frame.onpointerdown = (event) => event.stopPropagation(); // or the newer renderer would drag the node
  frame.onclick = (event) => {
    const { left, top, width, height } = frame.getBoundingClientRect();
    const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
    change({ add: [...clicks().add, shares.map((share, axis) => Math.floor(share * photo.size[axis]))] });
  };
  new ResizeObserver(resize).observe(root);

  function show(shown, address) {
    photo = shown;
    image.src = address;
    draw();
  }
  /** Gives a face of a photo one of its candidates. */
  function pick(shown, face, number) {
    photo = shown;
    change({ pick: { ...clicks().pick, [face]: number } });
  }
  return { root, show, pick, reset: () => store("") };
}
