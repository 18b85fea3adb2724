// Keeps each result with the workflow that made it. The page gives a result to whichever node has its id in the
// workflow that is open, and forgets it on a reload. So ours are held back, and handed on only to their own workflow.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const workflowIds = new Map();
const outputsSoFar = new Map(); // of the run in progress, which the server's history does not hold yet
const handedOn = new WeakSet();
let running;
let queue = Promise.resolve();

const fetchJson = async (path) => (await api.fetchApi(path)).json();

/** Events are dealt with in the order that they came in, although some have to ask the server first. */
function inTurn(work) {
  queue = queue.then(work).catch(console.error);
}

async function isOfOpenWorkflow(run) {
  if (!workflowIds.has(run)) workflowIds.set(run, (await fetchJson(`/jobs/${run}`)).workflow_id);
  return workflowIds.get(run) === app.rootGraph.id;
}

function handOn(node, output, run) {
  const detail = { node, display_node: node, output, prompt_id: run };
  handedOn.add(detail);
  api.dispatchCustomEvent("executed", detail);
}

/**
 * `view` has `start()`, `clear(text, keptRun)`, `show(node, output, run)`, `shows(node, run)`, `fail(error)` and
 * `announce(error)`, for the open workflow. Returns the function that shows the open workflow's last run again.
 * A panel that already shows that run is left alone, because the user may have begun to use it.
 */
export function followRuns(view) {
  async function restore() {
    const id = app.rootGraph.id;
    const query = new URLSearchParams({ workflow_id: id, status: "in_progress,completed,failed,cancelled", limit: 1 });
    const [last] = (await fetchJson(`/jobs?${query}`)).jobs;
    const job = last && (await fetchJson(`/jobs/${last.id}`));
    if (!job || id !== app.rootGraph.id) return;
    const inProgress = job.status === "in_progress";
    view.clear(inProgress ? "Running…" : "The last run gave no result here.", job.id);
    const outputs = inProgress && job.id === running ? outputsSoFar : Object.entries(job.outputs ?? {});
    for (const [node, output] of outputs) {
      if (output.myopia && !view.shows(node, job.id)) handOn(node, output, job.id);
    }
    if (job.status === "failed") view.fail(job.execution_error);
  }

  const whenOpen = (run, work) => inTurn(async () => (await isOfOpenWorkflow(run)) && work());

  function onExecuted(event) {
    const { display_node: node, output, prompt_id: run } = event.detail;
    if (!output?.myopia) return;
    if (handedOn.has(event.detail)) return view.show(node, output, run);
    event.stopImmediatePropagation();
    if (run !== running) outputsSoFar.clear();
    running = run;
    outputsSoFar.set(node, output);
    whenOpen(run, () => handOn(node, output, run));
  }

  api.addEventListener("executed", onExecuted);
  api.addEventListener("execution_start", ({ detail }) => whenOpen(detail.prompt_id, view.start));
  api.addEventListener("myopia.progress", ({ detail }) =>
    whenOpen(detail.prompt_id, () => view.show(detail.display_node, detail.output)),
  );
  api.addEventListener("execution_error", ({ detail }) => whenOpen(detail.prompt_id, () => view.announce(detail)));
  // The server announces this once a run is in its history, however the run ended.
  api.addEventListener("executing", ({ detail }) => !detail && inTurn(restore));
  return () => inTurn(restore);
}
