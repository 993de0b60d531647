// A photo with its boxes and their names drawn over it. Boxes are [ymin, xmin, ymax, xmax], as shares of the photo.
const share = (x) => `${Math.min(Math.max(x, 0), 1) * 100}%`;

// The partner of a missing or extra detection is drawn too, though it scores too low for an app to show it.
function captionOf(mark, onRuntime, above) {
  const isPartner = onRuntime !== (mark.kind === "extra"), score = (isPartner ? mark.partner_score : mark.score) ?? 0;
  const said = `${mark.name || `class ${mark.label}`} ${score.toFixed(mark.kind === "same" ? 2 : 3)}`;
  if (mark.kind === "same") return ["same", said];
  return isPartner && mark.kind !== "moved" ? ["under", `${said}, under ${above}`] : [mark.kind, `${said}, ${mark.kind}`];
}

function photoWith({ name, photo }, marks, side, above) {
  const shapes = [], labels = [], taken = [];
  for (const mark of marks.filter((each) => each[side]?.every(Number.isFinite))) {
    const [y0, x0, y1, x1] = mark[side].map((x) => Math.min(Math.max(x, 0), 1)), outline = mark[`${side}_outline`];
    const corners = outline?.length ? outline : [y0, x0, y0, x1, y1, x1, y1, x0];
    const [kind, words] = captionOf(mark, side === "actual", above);
    shapes.push(svg("polygon", { class: kind, points: [0, 2, 4, 6].map((i) => `${corners[i + 1]},${corners[i]}`).join(" ") }));
    // A label hangs from the corner that leaves it most room, below any label that is already there.
    const isLeft = x0 < 0.55, at = { x: isLeft ? x0 : x1 - 0.3, y: Math.min(y0, 0.9) };
    while (at.y < 0.9 && taken.some(({ x, y }) => Math.abs(x - at.x) < 0.3 && Math.abs(y - at.y) < 0.065)) at.y += 0.022;
    taken.push(at);
    labels.push(el("span", { class: kind, style: `top:${share(at.y)};${isLeft ? `left:${share(x0)}` : `right:${share(1 - x1)}`}` }, words));
  }
  return el("div", { class: "photo" }, el("img", { src: photo, loading: "lazy", alt: name }),
    svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" }, shapes), labels);
}

// A photo fills every slot of a batch, so one slot is drawn: the first in which something changed.
function photoSides(input, result) {
  const { original, above } = result.agreement, image = input.marks.find((mark) => mark.kind !== "same")?.image ?? 0;
  const marks = input.marks.filter((mark) => (mark.image ?? 0) === image).sort((a, b) => (a.kind !== "same") - (b.kind !== "same"));
  const side = (title, key) => el("div", {}, el("h4", {}, title), photoWith(input, marks, key, above));
  return el("div", { class: "sides photos" }, side(`Expected: ${original}`, "expected"), side(`Tested: ${labelOf(result)}`, "actual"));
}
