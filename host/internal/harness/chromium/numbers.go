package chromium

// CutNumbers is a script that lists the figures of a page which a reader would get
// wrong: those broken over two lines, or hidden in part by the edge of what holds them.
const CutNumbers = `[...document.querySelectorAll("td.n, .figures dd, .quota, .total, .count")].filter(cell => cell.checkVisibility()).flatMap(cell => {
	const cut = [], texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
	const edge = Math.min(innerWidth, ...[cell, cell.closest(".scroll"), cell.closest(".card")].map(e => e?.getBoundingClientRect().right ?? Infinity));
	while (texts.nextNode()) for (const {0: digits, index} of texts.currentNode.data.matchAll(/\d[\d,.]*/g)) {
		const range = new Range();
		range.setStart(texts.currentNode, index);
		range.setEnd(texts.currentNode, index + digits.length);
		if (range.getClientRects().length > 1 || range.getBoundingClientRect().right > edge + 1) cut.push(digits);
	}
	return cut;
})`
