// Boxes drawn over the image's frame. Each is { corners: [ymin, xmin, ymax, xmax], label, odd }.
const SIDE = 200;
const FARTHEST = 1000; // stale memory can be anywhere, and would shrink everything else to a dot

const drawable = (box) => box.corners?.length === 4 && box.corners.every((x) => x !== null && Math.abs(x) <= FARTHEST);

// One scale for both sides, which takes in the frame and every box that is expected.
function scaleFor(expected, actual) {
  const near = actual.filter(drawable).flatMap((box) => box.corners).filter((x) => x >= -1 && x <= 2);
  const corners = [0, 1, ...expected.filter(drawable).flatMap((box) => box.corners), ...near];
  const low = Math.min(...corners), high = Math.max(...corners);
  return (x) => 3 + ((x - low) / (high - low)) * (SIDE - 6);
}

function drawBoxes(boxes, scale, title, size = "") {
  const rectangle = ([y0, x0, y1, x1]) => ({
    x: scale(Math.min(x0, x1)), width: Math.max(Math.abs(scale(x1) - scale(x0)), 1),
    y: scale(Math.min(y0, y1)), height: Math.max(Math.abs(scale(y1) - scale(y0)), 1),
  });
  const taken = [];
  const isSeen = ({ x, y, width, height }) => x < SIDE && y < SIDE && x + width > 0 && y + height > 0;
  const drawn = boxes.filter((box) => drawable(box) && isSeen(rectangle(box.corners)));
  const shapes = drawn.sort((a, b) => a.odd - b.odd).map((box) => {
    const place = rectangle(box.corners), at = { x: Math.max(place.x, 0) + 2, y: Math.max(place.y, 0) + 10 };
    while (taken.some(({ x, y }) => Math.abs(x - at.x) < 6 * box.label.length && Math.abs(y - at.y) < 9)) at.y += 9;
    taken.push(at);
    return svg("g", { class: box.odd && "odd" }, svg("rect", place), svg("text", at, box.label));
  });
  const named = (words, some) => some.length > 0 && `${words}: ${some.map((box) => box.label).join(", ")}. `;
  const said = [
    named("Outside the drawing", boxes.filter((box) => box.corners && !drawn.includes(box))),
    named("Partly outside", drawn.filter((box) => box.corners.some((x) => scale(x) < 0 || scale(x) > SIDE))),
  ];
  return el("figure", { class: `boxes ${size}` },
    svg("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, role: "img", "aria-label": `${title}: ${shapes.length} boxes` },
      svg("rect", { class: "frame", ...rectangle([0, 0, 1, 1]) }), shapes),
    said.some(Boolean) && el("figcaption", { class: "muted" }, said));
}
