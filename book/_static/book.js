// A page that is opened from disk may not fetch other files, and a link to a notebook would show
// its raw JSON. Each notebook therefore has a script beside it, which calls this function.
function saveNotebook(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/x-ipynb+json" }));
  link.download = name;
  link.click();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href*='_sources/'][href$='.ipynb']");
  if (link) {
    event.preventDefault();
    document.head.append(Object.assign(document.createElement("script"), { src: `${link.href}.js` }));
  }
});

// A diff's copy button gives the lines as they are to be. It skips whatever has the class "uncopied".
addEventListener("DOMContentLoaded", () => {
  const span = (className, textContent) => Object.assign(document.createElement("span"), { className, textContent });
  for (const block of document.querySelectorAll(".highlight-diff pre")) {
    const lines = block.textContent.match(/.*\n|.+/g).flatMap((line) => {
      if (line.startsWith("-")) return [span("gd uncopied", line)];
      if (line.startsWith("@@")) return [span("gu uncopied", line)];
      const [, mark, rest] = line.match(/^([+ ]?)(.*)$/s);
      const colour = mark === "+" ? "gi" : "";
      return [span(`${colour} uncopied`, mark), span(colour, rest)];
    });
    block.replaceChildren(...lines);
  }
});

// Whatever is wider than the page scrolls, and says so.
addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  const boxes = [".pst-scrollable-table-container", ".svybayes-table", "div.math > *"];
  for (const box of document.querySelectorAll([...boxes, ".cell_output .output", ".printed pre"].join())) {
    if (getComputedStyle(box).overflowX !== "auto") continue;
    const hint = document.createElement("div");
    hint.className = "scroll-hint";
    hint.textContent = "Scroll sideways for the rest →";
    hint.hidden = true;
    (box.closest(".math") ?? box).before(hint);
    new ResizeObserver(() => (hint.hidden = box.scrollWidth <= box.clientWidth + 1)).observe(box);
  }
});
