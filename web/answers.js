import { api } from "../../scripts/api.js";
import { element, headline, heightOf, notice } from "./element.js";

const PAGES = ["Open the report", "Open the page for a client"];
const DETAILS_HEIGHT = "6em";

/** The server sends a page only as a download, so it is fetched and shown from memory. It holds no script. */
async function openPage(file) {
  const tab = window.open();
  const response = await api.fetchApi(`/view?${new URLSearchParams(file)}`);
  const text = response.ok ? await response.text() : "This report is no longer in the output folder.";
  tab.location = URL.createObjectURL(new Blob([text], { type: "text/html" }));
}

/** A check's answer for each threat with its next step, then buttons for its pages, then each photo. */
export function answers() {
  const root = element("div", {}, notice("Run to see what you are safe from."));
  function show({ myopia_answers: [result] = [], myopia_doing: [doing] = [] }) {
    if (doing) root.replaceChildren(notice(doing));
    if (!result) return;
    const bands = result.answers.flatMap((each) => [headline(each.title, each.tone), element("p", {}, each.text)]);
    const buttons = result.pages.map((file, index) => element("button", { onclick: () => openPage(file) }, PAGES[index]));
    const details = element("div", { className: "myopia-text" }, result.lines.join("\n"));
    details.style.flex = `0 0 ${DETAILS_HEIGHT}`;
    root.replaceChildren(...bands, element("nav", {}, ...buttons), details);
  }
  const clear = (text, tone) => root.replaceChildren(notice(text, tone));
  return { root, width: 460, height: 60, show, clear, measure: (width) => heightOf(root, width) };
}
