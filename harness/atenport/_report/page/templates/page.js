"use strict";
// An element with data-op belongs to that op. One with data-group goes when all in it have gone.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const ops = all("#ops option").map((option) => option.value);
const filter = byId("filter");
const FINDINGS_PER_STEP = 50;

// A whole name means that op alone, so that "add" does not bring addcmul.
function chosenOps() {
  const words = filter.value.toLowerCase().split(/[\s,]+/).filter(Boolean);
  if (ops.includes(filter.value)) return [filter.value];
  const matches = (word) => {
    const exact = ops.filter((op) => op.toLowerCase() === word);
    return exact.length ? exact : ops.filter((op) => op.toLowerCase().includes(word));
  };
  return words.length ? [...new Set(words.flatMap(matches))] : ops;
}

function applyFilter() {
  const chosen = new Set(chosenOps());
  const narrowed = chosen.size < ops.length;
  document.body.classList.toggle("narrowed", narrowed);
  for (const element of all("[data-op]")) element.hidden = !chosen.has(element.dataset.op);
  for (const group of all("[data-group]")) {
    group.hidden = narrowed && !group.querySelector("[data-op]:not([hidden])");
  }
  if (chosen.size === 1) {
    for (const details of all("[data-unfold]:not([hidden])")) details.open = true;
  }
  byId("filtered").textContent = narrowed
    ? `Showing ${chosen.size} of ${ops.length} ops. The verdict above is that of the whole run.`
    : "";
  showFindings(FINDINGS_PER_STEP);
}

const countOf = (batches) => batches.reduce((sum, batch) => sum + Number(batch.dataset.count), 0);
const chosenBatches = () => all(".batch:not([hidden])");
const shownCount = () => countOf(chosenBatches().filter((batch) => !batch.dataset.packed));

async function unpack(batch) {
  const bytes = Uint8Array.from(atob(batch.dataset.packed), (letter) => letter.charCodeAt(0));
  delete batch.dataset.packed;
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  batch.innerHTML = await new Response(stream).text(); // It was escaped when the page was written.
}

async function showFindings(wanted) {
  if (!byId("findings")) return;
  const unpacking = [];
  for (const batch of chosenBatches().filter((batch) => batch.dataset.packed)) {
    if (shownCount() >= wanted) break;
    unpacking.push(unpack(batch));
  }
  await Promise.all(unpacking);
  const [shown, total] = [shownCount(), countOf(chosenBatches())];
  byId("shown").textContent = !total ? "None here." : shown < total ? `${shown} of ${total}.` : "";
  byId("more").hidden = shown === total;
}

filter.hidden = false;
filter.addEventListener("input", applyFilter);
byId("more")?.addEventListener("click", () => showFindings(shownCount() + 4 * FINDINGS_PER_STEP));
for (const link of all("[data-pick]")) {
  link.addEventListener("click", () => {
    filter.value = link.dataset.pick;
    applyFilter();
  });
}
showFindings(FINDINGS_PER_STEP);
