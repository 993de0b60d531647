// The ratio of signal to noise along a model. Operators lie where they do in the strip above it.
const TOP_DB = 60, LEAST_DB = -10;

function signalChart({ against, layers, suspects }, count) {
  const y = (ratio) => TOP_DB - Math.min(Math.max(ratio, LEAST_DB), TOP_DB), height = y(LEAST_DB);
  const blamed = new Set(suspects.map(({ index }) => index)), measured = layers.filter(([, , builtUp]) => builtUp !== null);
  const mark = ([index, operator, builtUp, own]) => {
    const said = [own !== null && `${own} dB by itself`, builtUp !== null && `${builtUp} dB with all the operators before it`];
    return svg("g", { class: blamed.has(index) && "blamed" }, svg("title", {}, `${index} ${operator}: ${said.filter(Boolean).join(", ")}`),
      svg("rect", { class: "hover", x: index, width: 1, y: 0, height }),
      (own !== null || blamed.has(index)) && svg("path", { class: "dot", d: `M${index + 0.5},${y(own ?? builtUp)}h0.001` }));
  };
  const words = against === "float"
    ? "Each tensor's signal-to-noise ratio against the float model, where higher is better. The line has the noise that has built up so far, and a dot has only the noise that one operator adds. The large dots are the operators that lose most."
    : "Each tensor's signal-to-noise ratio against single precision, where higher is better. The large dot is the operator that loses most.";
  return el("figure", { class: `signal ${against}` },
    el("div", {},
      svg("svg", { viewBox: `0 0 ${count} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": words },
        layers.filter(([, , builtUp, own]) => builtUp !== null || own !== null).map(mark),
        [0, 20, 40].map((ratio) => svg("line", { x1: 0, x2: count, y1: y(ratio), y2: y(ratio) })),
        svg("polyline", { points: measured.map(([index, , builtUp]) => `${index + 0.5},${y(builtUp)}`).join(" ") })),
      [0, 20, 40].map((ratio) => el("span", { style: `top:${(y(ratio) / height) * 100}%` }, `${ratio} dB`))),
    el("figcaption", { class: "muted" }, words));
}

const chartsOf = ({ trace, signals = [] }) => [
  trace && strip(trace),
  signals.map((each) => signalChart(each, Math.max(trace?.steps.length ?? 0, ...each.layers.map(([index]) => index + 1)))),
];

// The ratio against the float model is the same for every runtime, so the overview has it once.
for (const place of document.querySelectorAll(".strip-place")) {
  const { trace, signals = [] } = resultAt(place), isDrawn = document.querySelector(".signal.float");
  fill(place, {}, chartsOf({ trace, signals: signals.filter(({ against }) => !(isDrawn && against === "float")) }));
}
