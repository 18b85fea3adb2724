// Puts the pack's panels on its nodes. No panel is saved with the workflow, so no name or pixel travels in one.
import { app } from "../../scripts/app.js";
import { answers } from "./answers.js";
import { card } from "./card.js";
import { element } from "./element.js";
import { loss } from "./loss.js";
import { protect } from "./protect.js";
import { followRuns } from "./runs.js";
import { upload } from "./upload.js";

// Each takes the node, and gives its `root` element, its least `height`, `show(output)` and `clear(text, tone)`.
const PANELS = {
  MyopiaProtect: protect,
  MyopiaDreamBoothProbe: loss,
  MyopiaISMScore: card,
  MyopiaImageQuality: card,
  MyopiaCropHeads: card,
  MyopiaFullCheck: answers,
  MyopiaQuickCheck: answers,
  MyopiaReport: answers,
  MyopiaSavePhotos: card,
  MyopiaKey: card,
  MyopiaMark: card,
  MyopiaTrace: card,
  MyopiaLoadPhotos: upload,
};
const PICTURE_HEIGHT = 230; // The page puts a node's pictures under its panel later, and makes no room for them.
const panels = new WeakMap();
const filled = new WeakMap(); // From a node to the run whose result it shows.
let toast;

/** A node inside subgraphs is named by the path to it, as in "12:3". */
function nodeOf(id) {
  const path = String(id).split(":");
  const graph = path.slice(0, -1).reduce((outer, step) => outer?.getNodeById(step)?.subgraph, app.rootGraph);
  return graph?.getNodeById(path.at(-1));
}

function ourNodes() {
  const graphs = [app.rootGraph, ...app.rootGraph.subgraphs.values()];
  return graphs.flatMap((graph) => graph.nodes).filter((node) => node.comfyClass?.startsWith("Myopia"));
}

/** Makes a panel of text as tall as its text, so that nothing has to be scrolled to. */
function fit(node, panel, images = []) {
  if (!panel.measure) return;
  panel.height = panel.measure(node.size[0] - 20) + 24;
  panel.root.style.setProperty("--myopia-height", `${panel.height - 20}px`);
  const counted = node.widgets.some((widget) => widget.name === "$$canvas-image-preview");
  const toCome = images.length && !counted ? PICTURE_HEIGHT : 0;
  node.setSize([node.size[0], Math.max(node.size[1], node.computeSize()[1] + toCome)]);
}

const view = {
  start() {
    if (toast) app.extensionManager.toast.remove(toast);
    toast = undefined;
    view.clear("Running…");
  },
  shows: (id, run) => filled.get(nodeOf(id)) === run,
  clear(text, keptRun) {
    for (const node of ourNodes()) {
      if (keptRun && filled.get(node) === keptRun) continue;
      filled.delete(node);
      panels.get(node)?.clear(text);
      if (node.images?.length || node.imgs?.length) {
        app.api.dispatchCustomEvent("executed", { node: pathTo(node), output: { images: [] } });
        node.imgs = undefined;
      }
    }
    app.canvas.setDirty(true, true);
  },
  show(id, output, run) {
    const node = nodeOf(id);
    const panel = panels.get(node);
    if (!panel) return;
    if (output.myopia) filled.set(node, run);
    panel.show(output);
    fit(node, panel, output.images);
  },
  fail(error) {
    for (const node of ourNodes().filter((each) => panels.has(each) && !filled.has(each))) {
      const own = node === nodeOf(error.node_id);
      if (own || node.comfyClass !== "MyopiaLoadPhotos") {
        panels.get(node).clear(`${own ? "" : "The run failed. "}${error.exception_message.trim()}`, "bad");
        fit(node, panels.get(node));
      }
    }
  },
  announce(error) {
    if (!error.node_type?.startsWith("Myopia")) return;
    const summary = nodeOf(error.node_id)?.title;
    toast = { severity: "error", summary, detail: error.exception_message, life: 20000 };
    app.extensionManager.toast.add(toast);
  },
};

function pathTo(node) {
  const holder = [app.rootGraph, ...app.rootGraph.subgraphs.values()]
    .flatMap((graph) => graph.nodes)
    .find((each) => each.subgraph === node.graph);
  return holder ? `${pathTo(holder)}:${node.id}` : String(node.id);
}

/** The page shrinks a template until all of it fits. Ours open where they start, at a size that can be read. */
function showTemplate() {
  const start = app.rootGraph.extra?.myopia_view;
  if (!start) return;
  delete app.rootGraph.extra.myopia_view;
  setTimeout(() => {
    Object.assign(app.canvas.ds, { scale: start.scale, offset: [...start.offset] });
    app.canvas.setDirty(true, true);
  }, 100);
}

// This has to listen before the page does, and by `init` that is too late.
const restore = followRuns(view);

app.registerExtension({
  name: "myopia",
  init() {
    document.head.append(element("link", { rel: "stylesheet", href: new URL("myopia.css", import.meta.url) }));
  },
  nodeCreated(node) {
    const panel = PANELS[node.comfyClass]?.(node);
    if (!panel) return;
    panels.set(node, panel);
    panel.root.classList.add("myopia");
    panel.root.dataset.node = node.comfyClass;
    panel.root.style.setProperty("--myopia-height", `${panel.height - 20}px`);
    const options = { serialize: false, hideOnZoom: false, getMinHeight: () => panel.height };
    if (!panel.grows) options.getMaxHeight = options.getMinHeight;
    node.addDOMWidget("myopia", "myopia", panel.root, options).serialize = false;
    node.setSize([Math.max(node.size[0], panel.width ?? 340), node.computeSize()[1]]);
  },
  afterConfigureGraph() {
    showTemplate();
    if (ourNodes().length) restore();
  },
});
