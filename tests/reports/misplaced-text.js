// Every text of every chart that leaves its picture or overlaps another, as the browser sets it.
for (const folded of document.querySelectorAll("details")) folded.open = true;
[...document.querySelectorAll("svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].map((node) => ({
    words: `${svg.closest("figure").dataset.chart}: ${node.textContent.trim()}`,
    box: node.getBoundingClientRect(),
  }));
  const outside = ({ box }) =>
    box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom;
  // A line's box is a pixel taller than its letters.
  const overlap = (a, b) =>
    a.left < b.right && b.left < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom;
  return texts
    .filter((text) => outside(text) || texts.some((other) => other !== text && overlap(text.box, other.box)))
    .map((text) => text.words);
});
