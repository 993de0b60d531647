// The reader's place in a view is kept with its entry in the browser's history, for Back to return to.
history.scrollRestoration = "manual";

const stopsIn = (section) => [...section.querySelectorAll("a, button, input, select, summary")];

function keepPlace(section) {
  history.replaceState({
    y: scrollY,
    listed: section.querySelector(".matches")?.children.length,
    focus: stopsIn(section).indexOf(document.activeElement),
    open: [...section.querySelectorAll("details")].map((each) => each.open),
    boxes: [...section.querySelectorAll(".scroller")].map((each) => [each.scrollLeft, each.scrollTop]),
  }, "");
}

function returnTo(place, section) {
  section.querySelectorAll("details").forEach((each, i) => (each.open = place.open[i] ?? each.open));
  section.querySelectorAll(".scroller").forEach((each, i) => each.scrollTo(...(place.boxes[i] ?? [0, 0])));
  (stopsIn(section)[place.focus] ?? section.parentElement).focus({ preventScroll: true });
  scrollTo(0, place.y);
}
