"""Makes the README's picture: the report of the samples, zoomed to where two of them clash."""

import sys
import tempfile
from pathlib import Path

from catalog import Catalog
from tests.browser import chromium

with tempfile.TemporaryDirectory() as folder, Catalog(Path(folder, "catalog.db")) as catalog, chromium() as browser:
    catalog.ingest(samples=True)
    page = browser.new_page(viewport={"width": 1100, "height": 600})
    page.goto(catalog.report(output=Path(folder, "report.html")).as_uri())
    page.fill("#search", "32000")
    page.click("#zooms button:has-text('32000')")
    box = page.locator("#conflicts").bounding_box()
    page.screenshot(
        path=sys.argv[1], full_page=True, clip={"x": 0, "y": 0, "width": 1100, "height": box["y"] + box["height"] + 12}
    )
