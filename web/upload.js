import { api } from "../../scripts/api.js";
import { element, notice } from "./element.js";

async function send(file, folder) {
  const body = new FormData();
  body.append("image", file);
  body.append("subfolder", folder);
  const response = await api.fetchApi("/upload/image", { method: "POST", body }).catch((error) => error);
  return response.ok ? [] : [`${file.name} was NOT uploaded: ${response.statusText ?? response.message}`];
}

/** Uploads many files at once. A new album's folder gets a random name, which is all that the workflow holds. */
export function upload(node) {
  const note = element("div", { className: "myopia-text" });
  const choice = node.widgets.find((widget) => widget.name === "folder");

  function button(label, folderOf) {
    const picker = element("input", { type: "file", multiple: true, hidden: true, accept: "image/*,.heic,.heif,.hif" });
    picker.onchange = async () => {
      const [files, folder, failures] = [[...picker.files], folderOf(), []];
      picker.value = "";
      for (const [index, file] of files.entries()) {
        note.textContent = `Uploading ${index + 1} of ${files.length}`;
        failures.push(...(await send(file, folder)));
      }
      note.textContent = [`Uploaded ${files.length - failures.length} of ${files.length}.`, ...failures].join("\n");
      if (failures.length === files.length) return;
      if (!choice.options.values.includes(folder)) choice.options.values.push(folder);
      choice.value = folder;
      choice.callback?.(folder);
      node.setDirtyCanvas(true);
    };
    return [element("button", { onclick: () => picker.click() }, label), picker];
  }

  const fresh = () => `album-${Math.random().toString(36).slice(2, 8)}`;
  const current = () => ([".", choice.options.values[0]].includes(choice.value) ? fresh() : choice.value);
  const buttons = element("nav", {}, ...button("New album…", fresh), ...button("Add photos…", current));
  const show = (output) => (note.textContent = output.myopia_note);
  const clear = (text, tone) => note.replaceChildren(tone ? notice(text, tone) : "");
  return { root: element("div", {}, buttons, note), height: 110, show, clear };
}
