// Puts the pack's panels on its nodes. None is saved with the workflow, so no name or pixel travels in one.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { card } from "./card.js";
import { compare } from "./compare.js";
import { element } from "./element.js";
import { loss } from "./loss.js";
import { upload } from "./upload.js";

// Each takes the node, and gives its root element, its least height, and what to `show` of an output that has its `key`.
const PANELS = {
  MyopiaProtect: compare,
  MyopiaDreamBoothProbe: loss,
  MyopiaISMScore: card,
  MyopiaQuickCheck: card,
  MyopiaReport: card,
  MyopiaLoadPhotos: upload,
};
const panels = new WeakMap();

/** A node inside subgraphs is named by the path to it, as in "12:3". */
function panelOf(id) {
  const path = String(id).split(":");
  const graph = path.slice(0, -1).reduce((outer, step) => outer?.getNodeById(step)?.subgraph, app.rootGraph);
  return panels.get(graph?.getNodeById(path.at(-1)));
}

function show(panel, output) {
  if (output?.[panel?.key]) panel.show(output);
}

app.registerExtension({
  name: "myopia",
  setup() {
    document.head.append(element("link", { rel: "stylesheet", href: new URL("myopia.css", import.meta.url) }));
    api.addEventListener("executed", ({ detail }) => show(panelOf(detail.display_node), detail.output));
    api.addEventListener("myopia.loss", ({ detail }) => show(panelOf(detail.node), { myopia_loss: [detail] }));
  },
  nodeCreated(node) {
    const panel = PANELS[node.comfyClass]?.(node);
    if (!panel) return;
    panels.set(node, panel);
    panel.root.classList.add("myopia");
    panel.root.style.setProperty("--myopia-height", `${panel.height - 20}px`);
    const options = { serialize: false, hideOnZoom: false, getMinHeight: () => panel.height };
    if (!panel.grows) options.getMaxHeight = options.getMinHeight;
    node.addDOMWidget("myopia", "myopia", panel.root, options).serialize = false;
    node.setSize([Math.max(node.size[0], 340), node.computeSize()[1]]);
  },
  loadedGraphNode(node) {
    show(panels.get(node), app.nodeOutputs?.[node.id]); // the page rebuilds its nodes on undo and when tabs change
  },
});
