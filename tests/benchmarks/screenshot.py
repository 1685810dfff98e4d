"""Turn a page from ``--lats-html`` into a PNG.

python -m tests.benchmarks.screenshot PAGE.html PICTURE.png [--dark] [--node ID]
"""

import argparse
import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    """The system's Chromium, headless and with no traffic of its own."""
    if CHROMIUM is None:
        raise SystemExit("Install Chromium and put it on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("page", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--node", type=int, help="open this node of the first task")
    parser.add_argument("--width", type=int, default=1200)
    parser.add_argument("--whole", action="store_true", help="go on past the first task")
    options = parser.parse_args()
    with chromium() as browser:
        page = browser.new_page(
            viewport={"width": options.width, "height": 800},
            color_scheme="dark" if options.dark else "light",
            device_scale_factor=1.5,
        )
        page.goto(options.page.resolve().as_uri())
        if options.node is not None:
            page.locator(f'#task-1 [data-id="{options.node}"]').dispatch_event("click")
            page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
        box = page.locator("main" if options.whole else "#task-1").bounding_box()
        clip = {"x": 0, "y": 0, "width": options.width, "height": box["y"] + box["height"] + 12}
        page.screenshot(path=options.picture, full_page=True, clip=clip)


if __name__ == "__main__":
    main()
