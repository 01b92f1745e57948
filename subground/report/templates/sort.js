document.addEventListener("click", (event) => {
  const header = event.target.closest("th");
  if (!header) return;
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    // Text that opens with a number, such as an estimate and its interval, sorts by that number.
    const number = parseFloat(cell.dataset.value ?? cell.textContent.replace("\u2212", "-"));
    return { row, number, text: cell.textContent };
  });
  keyed.sort((a, b) => isNaN(a.number) - isNaN(b.number) || sign * (a.number - b.number || a.text.localeCompare(b.text)));
  body.append(...keyed.map(({ row }) => row));
});
