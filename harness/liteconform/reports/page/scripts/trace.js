// A whole model's operators in a row, each as tall as the share of its tolerance that it used; and its culprits.
const LINE = 20, TALLEST = 44; // the tolerance, and 1,000 times that

function strip({ steps, words }) {
  const height = (used) => Math.max(used > 1 ? LINE + 4 + (Math.log10(used) / 3) * (TALLEST - LINE - 4) : used * LINE, 1);
  const bar = ([index, operator, used], place) => {
    const tall = used === null ? TALLEST : height(used);
    const said = used === null ? "not judged" : `${used > 1 ? "wrong, " : ""}${short(used)}${used >= 1000 ? " or more" : ""} of its tolerance`;
    return svg("g", { class: used === null ? "unjudged" : used > 1 && "over" }, svg("title", {}, `${index} ${operator}: ${said}`),
      svg("rect", { class: "hover", x: place, width: 1, y: 0, height: TALLEST }),
      svg("rect", { x: place + 0.1, width: 0.8, y: TALLEST - tall, height: tall }));
  };
  const wrong = steps.filter(([, , used]) => used > 1).length;
  return el("figure", { class: "strip" },
    svg("svg", { viewBox: `0 0 ${steps.length} ${TALLEST}`, preserveAspectRatio: "none", role: "img", "aria-label": `${wrong} of ${steps.length} operators are past their tolerance` },
      steps.map(bar), svg("line", { x1: 0, x2: steps.length, y1: TALLEST - LINE, y2: TALLEST - LINE })),
    el("figcaption", { class: "muted" }, `Each bar is one operator, and its height is its largest error. The dashed line is the tolerance, so a bar above it is wrong. ${words}`));
}

const culpritCard = ({ lines: [heading, ...details], reproducer }) =>
  el("div", { class: "culprit" }, el("h4", {}, heading),
    el("ul", {}, details.map((line) => el("li", {}, line.trim())), reproducer && el("li", {}, "Reproducer: ", reproducerLinks(reproducer))));
