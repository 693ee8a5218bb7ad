"""Reports work in headless Chromium: offline, by keyboard, in light and dark, and when large.

With a folder as its argument, this also leaves screenshots there.
"""

import csv
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, expect, sync_playwright
from verdicts import synth

LARGE = 50_000
MARKUP = '</script><!--<script><img src=x onerror="document.title=1">&amp;'


def read(table: Path) -> list[dict[str, str]]:
    with table.open(newline="") as file:
        return list(csv.DictReader(file))


def report(
    browser: Browser, table: Path, rows: list[dict[str, str]]
) -> AbstractContextManager[Page]:
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)
    synth("report", str(table))
    return visit(browser, table.with_suffix(".html"))


@contextmanager
def visit(browser: Browser, path: Path) -> Iterator[Page]:
    """The page must ask for nothing but itself, and raise no error."""
    context = browser.new_context(offline=True, viewport={"width": 1200, "height": 860})
    page, seen = context.new_page(), list[str]()
    page.on("request", lambda request: seen.append(request.url))
    page.on("pageerror", lambda error: seen.append(error.message))
    page.on("console", lambda message: seen.append(message.text))
    page.goto(path.as_uri())
    yield page
    assert seen == [path.as_uri()], seen
    context.close()


def photograph(page: Page, name: str) -> None:
    for folder in sys.argv[1:]:
        page.screenshot(path=Path(folder, f"{name}.png"))


def column(page: Page, position: int) -> list[str]:
    return page.locator(f"tr.row td:nth-child({position + 2})").all_text_contents()


def bars(page: Page, title: str) -> dict[str, str]:
    chart = page.locator("section", has_text=title)
    labels, values = (chart.locator(own).all_text_contents() for own in (".label", ".number"))
    return dict(zip(labels, values, strict=True))


def tab_to(page: Page, selector: str) -> None:
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.locator(selector).first.evaluate("own => own === document.activeElement"):
            return
    raise AssertionError(f"Tab does not reach {selector}")


def check_rules(page: Page, rows: list[dict[str, str]]) -> None:
    techniques = Counter(row["technique"] for row in rows)
    assert bars(page, "by technique") == {name: f"{n:,}" for name, n in techniques.items()}
    assert bars(page, "funnel")["rules kept"] == f"{len(rows):,}"
    page.keyboard.press("/")
    page.keyboard.type('IS_POW2 "mul r1, r0, C"')
    wanted = [
        row for row in rows if "is_pow2" in row["condition"] and "mul r1, r0, C" in row["pattern"]
    ]
    assert column(page, 0) == [row["pattern"].replace("; ", "\n") for row in wanted] != []

    tab_to(page, "tr.row button")
    page.keyboard.press("Enter")
    assert wanted[0]["example_pattern"] in page.locator(".details").inner_text()
    drawn = [sorted(own.locator("text").all_text_contents()) for own in page.locator("svg").all()]
    assert wanted[0]["replacement"] == "shl r1, r0, log2(C + 1); sub r1, r1, r0"
    assert drawn == [["C", "mul", "r0", "r1"], ["log2(C + 1)", "r0", "r1", "shl", "sub"]], drawn
    page.keyboard.press("Space")
    expect(page.locator(".details")).to_have_count(0)

    page.keyboard.press("/")
    page.keyboard.press("Backspace")
    tab_to(page, "#controls select")
    page.keyboard.press("ArrowDown")
    assert set(column(page, 3)) == {min(techniques)}
    page.keyboard.press("ArrowUp")
    tab_to(page, "th:last-child button")
    page.keyboard.press("Enter")
    savings = sorted(int(row["time_before"]) - int(row["time_after"]) for row in rows)[::-1]
    assert list(map(int, column(page, 5))) == savings[:100]
    tab_to(page, "tr.row button")
    page.keyboard.press("End")
    tab_to(page, "#next")
    page.keyboard.press("Enter")
    assert list(map(int, column(page, 5))) == savings[100:200]


def check_themes(page: Page) -> None:
    def is_dark() -> bool:
        colour = str(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    assert not is_dark()
    photograph(page, "light")
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    photograph(page, "dark")
    page.select_option("#theme", "light")
    assert not is_dark()
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def check_large(page: Page) -> None:
    """It is quick because the document stays small. The times are printed, not judged."""
    assert page.locator("*").count() < 2000
    expect(page.locator("#count")).to_have_text(f"1 to 100 of {LARGE:,} rules")
    timed = "act => { const start = performance.now(); eval(act); document.body.offsetHeight; return performance.now() - start }"
    loaded = page.evaluate("performance.getEntriesByType('navigation')[0].duration")
    sort = page.evaluate(timed, "document.querySelector('th button').click()")
    search = page.evaluate(timed, f"search.value = 'copy{LARGE - 1}'; search.oninput()")
    expect(page.locator("#count")).to_have_text(f"1 rule, among {LARGE:,}")
    print(
        f"{LARGE:,} rules: load {loaded:.0f} ms, sort {sort:.0f} ms, first search {search:.0f} ms"
    )


def check_profile(browser: Browser, folder: Path) -> None:
    run = {"format": "1", "program": MARKUP, "executed": "9000", "hottest": "400", "length": "1"}
    sites = [("constant-spill", 100, "main"), ("redundant-extension", 400, MARKUP)]
    rows = [
        {
            **run,
            "pattern": pattern,
            "status": "observed",
            "count": str(count),
            "address": "0x10",
            "function": name,
        }
        for pattern, count, name in sites
    ]
    with report(browser, folder / "profile.csv", rows) as page:
        assert page.title() == f"Profile of {MARKUP}"
        assert (column(page, 0), column(page, 4)) == (["1", "0.25"], [MARKUP, "main"])
        assert bars(page, "hot-scores")["main 0x10"] == "0.25"
        expect(page.locator("img")).to_have_count(0)


def main(browser: Browser, folder: Path) -> None:
    table, html = folder / "rules.csv", folder / "learned.html"
    only = "add,and,ld,mul,shl,st,sub"
    synth(
        "--isa", "risc", "--max-length", "2", "--only", only, "-o", str(table), "--html", str(html)
    )
    rows = read(table)
    with visit(browser, html) as page:
        check_rules(page, rows)
    with visit(browser, html) as page:
        check_themes(page)
    copies = [{**rows[n % len(rows)], "id": f"copy{n}"} for n in range(LARGE)]
    with report(browser, folder / "large.csv", copies) as page:
        check_large(page)
    check_profile(browser, folder)
    print("Reports work by keyboard, offline, and in both themes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        main(playwright.chromium.launch(executable_path=shutil.which("chromium")), Path(scratch))
