// Whatever a reader would have to scroll sideways for, charts whose text is too small to read, and
// addresses that are broken across lines.
for (const folded of document.querySelectorAll("details")) folded.open = true;
function breaksAnAddress({ tagName, firstChild: text }) {
  const address = tagName === "TD" && /\d+(\.\d+){3}/.exec(text?.data);
  if (!address) return false;
  const range = new Range();
  range.setStart(text, address.index);
  range.setEnd(text, address.index + address[0].length);
  return range.getClientRects().length > 1;
}
[...document.querySelectorAll("html, svg, th, td")].flatMap((node) => {
  const box = node.getBoundingClientRect();
  const frame = node.closest(".scroll")?.getBoundingClientRect().right ?? innerWidth;
  const isChart = node.tagName === "svg";
  const isCut = isChart
    ? box.right > frame || box.width < 0.85 * node.viewBox.baseVal.width
    : box.right > frame + 1 || node.scrollWidth > node.clientWidth + 1 || breaksAnAddress(node);
  const name = isChart ? node.closest("figure").dataset.chart : node.textContent.slice(0, 40);
  return box.width > 0 && isCut ? [`${node.tagName}: ${name}`] : [];
});
