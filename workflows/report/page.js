// Draws the report's figures, and runs its map and its choosers.
// Documents' text enters the page only through textContent.
"use strict";

const CONFIG = {
  responsive: true,
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
  toImageButtonOptions: { format: "svg" },
};
const HEADING_PIXELS = 90; // which a figure keeps for its title, and the page does not need
const LISTED_MATCHES = 50;
const WORD_CHARACTER = "[\\p{L}\\p{N}\\p{M}]";
const UNSPACED = /[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}]/u;

async function readPayload() {
  const bytes = Uint8Array.from(atob(document.getElementById("payload").textContent), (c) =>
    c.charCodeAt(0),
  );
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// A hidden figure has no width, so it is drawn when it is first shown.
async function drawShown(within, figures) {
  for (const plot of within.querySelectorAll(".plot:empty")) {
    if (plot.closest("[hidden]")) continue;
    const { data, layout } = figures[plot.dataset.figure];
    const top = (layout.margin?.t ?? HEADING_PIXELS + 24) - HEADING_PIXELS;
    plot.style.height = `${layout.height - HEADING_PIXELS + 18}px`;
    const margin = { ...layout.margin, t: top };
    await Plotly.newPlot(plot, data, { ...layout, height: undefined, margin }, CONFIG);
    await new Promise(setTimeout); // so that the page answers meanwhile
  }
}

function runChooser(chooser, figures) {
  const buttons = [...chooser.querySelector(".choices").children];
  const panels = [...chooser.querySelector(".panels").children];
  for (const chosen of buttons) {
    chosen.addEventListener("click", () => {
      buttons.forEach((button, n) => {
        button.setAttribute("aria-pressed", button === chosen);
        panels[n].hidden = button !== chosen;
      });
      drawShown(chooser, figures);
    });
  }
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, dir: "auto", className });
}

function describe(atlas, n) {
  const labels = atlas.labels[n] ? [element("div", `Labels: ${atlas.labels[n]}`, "note")] : [];
  return [element("b", atlas.ids[n]), ...labels, element("p", atlas.previews[n])];
}

const folded = (text) => text.normalize("NFKC").toLowerCase();

function wordsOf(atlas) {
  return atlas.gaps.map((gaps, n) => {
    let term = 0;
    const terms = gaps.map((gap) => atlas.terms[(term += gap)]);
    return folded([atlas.ids[n], atlas.labels[n], atlas.previews[n], ...terms].join("\n"));
  });
}

// The documents with every word. One that none has whole is taken as a word's start.
function matching(texts, query) {
  let found = [...texts.keys()];
  for (const word of folded(query).split(/\s+/)) {
    found = found.filter((n) => texts[n].includes(word));
    if (UNSPACED.test(word)) continue;
    const start = `(?<!${WORD_CHARACTER})${word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}`;
    const having = (source) => {
      const pattern = new RegExp(source, "u");
      return found.filter((n) => pattern.test(texts[n]));
    };
    const whole = having(`${start}(?!${WORD_CHARACTER})`);
    found = whole.length ? whole : having(start);
  }
  return found;
}

function runFilter(plot, atlas, show) {
  const [filter, status, matches] = ["filter", "status", "matches"].map((id) =>
    document.getElementById(id),
  );
  const hint = status.textContent;
  let texts, pause;
  const apply = () => {
    const query = filter.value.trim();
    const found = query ? matching((texts ??= wordsOf(atlas)), query) : null;
    const [n, all] = [found ?? [], atlas.ids].map((own) => own.length.toLocaleString("en"));
    status.textContent = found ? `${n} of the ${all} documents on the map match.` : hint;
    matches.replaceChildren(
      ...(found ?? []).slice(0, LISTED_MATCHES).map((match) => {
        const item = element("div", "", "document");
        item.append(...describe(atlas, match));
        item.addEventListener("pointerenter", () => show(match));
        return item;
      }),
    );
    plot.classList.toggle("filtered", Boolean(found));
    Plotly.restyle(plot, { selectedpoints: [found] }, 0);
  };
  filter.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(apply, 200);
  });
  filter.disabled = false;
}

// Finer regions are labelled as the map is enlarged.
function runLabels(plot, atlas, fullSpan) {
  const size = plot.data[0].marker.size;
  let shown;
  const relabel = () => {
    const [low, high] = plot.layout.xaxis.range;
    const zoom = (plot.clientWidth / atlas.width) * (fullSpan / (high - low));
    const level = atlas.tags.findLast((own) => own.zoom <= zoom) ?? atlas.tags[0];
    const [bottom, top] = plot.layout.yaxis.range;
    const tags = level.tags.filter(({ x, y }) => x > low && x < high && y > bottom && y < top);
    if (shown === (shown = JSON.stringify(tags))) return;
    const larger = { "marker.size": size + level.zoom - 1 };
    Plotly.update(plot, larger, { annotations: structuredClone(tags) });
  };
  plot.on("plotly_relayout", relabel);
  relabel();
}

async function runMap(plot, atlas, { data, layout }) {
  const [low, high] = layout.xaxis.range;
  data[0].selected = { marker: { color: "#D55E00", opacity: 1, size: Math.max(data[0].marker.size, 8) } };
  data[0].unselected = { marker: { color: "#b4bcc6", opacity: 0.4 } };
  const margin = { l: 0, r: 0, t: 0, b: 0 };
  const own = { ...layout, height: undefined, margin, dragmode: "pan" };
  await Plotly.newPlot(plot, data, own, { ...CONFIG, scrollZoom: true, doubleClick: "reset" });
  const show = (n) => document.getElementById("pointed").replaceChildren(...describe(atlas, n));
  const ring = document.getElementById("ring");
  const point = ({ points: [{ pointIndex, x, y, xaxis, yaxis }] }) => {
    show(pointIndex);
    Object.assign(ring.style, { left: `${xaxis.d2p(x)}px`, top: `${yaxis.d2p(y)}px` });
    ring.hidden = false;
  };
  for (const event of ["plotly_hover", "plotly_click"]) plot.on(event, point);
  for (const event of ["plotly_unhover", "plotly_relayout"]) plot.on(event, () => (ring.hidden = true));
  runLabels(plot, atlas, high - low);
  runFilter(plot, atlas, show);
}

readPayload().then(async ({ figures, atlas }) => {
  for (const chooser of document.querySelectorAll(".chooser")) runChooser(chooser, figures);
  const plot = document.getElementById("atlas");
  if (plot) await runMap(plot, atlas, figures[plot.dataset.figure]);
  await drawShown(document, figures);
  document.body.dataset.ready = "";
});
