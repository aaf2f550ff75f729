"""The HTML page, in Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

import made_up
from atenport._engine.results import Declared, Tally
from atenport._report.merge import read_result
from atenport._report.page.render import page
from made_up import ESCAPED, HOSTILE, absent, finding, result, row, timing
from support import GALLERY, check, wait_until

pytestmark = pytest.mark.slow


class Browser:
    def __init__(self, driver, folder):
        self.driver, self.file = driver, folder / "report.html"

    def open(self, shown, width=1280, scheme="light"):
        self.file.write_text(page(shown, Path("result.json")))
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        self.driver.get(self.file.as_uri())

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def each(self, selector, expression="e.innerText.trim()"):
        """Of the elements that can be seen."""
        found = f"[...document.querySelectorAll({selector!r})].filter(e => e.checkVisibility())"
        return self.value(f"{found}.map(e => {expression})")

    def element(self, selector):
        return self.driver.find_element("css selector", selector)

    def filter(self, words):
        self.element("#filter").clear()
        self.element("#filter").send_keys(words)

    def unfold(self):
        self.value("document.querySelectorAll('details').forEach(e => e.open = true)")


@pytest.fixture(scope="module")
def driver():
    program, control = shutil.which("chromium"), shutil.which("chromedriver")
    if not program or not control:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("needs chromium and chromedriver: apt-get install chromium chromium-driver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    # Its sandbox does not start for root, and it has no business on any network.
    for flag in ("headless", "no-sandbox", "disable-gpu", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(control)) as started:
        yield started


@pytest.fixture
def browser(driver, tmp_path):
    yield Browser(driver, tmp_path)
    # A script's error, or anything that the page's policy kept from loading, would be here.
    assert driver.get_log("browser") == []
    assert driver.execute_script("return performance.getEntriesByType('resource')") == []


def mixed():
    declared = Declared(name="wraps", kind="legacy-bug", party="legacy", reason="Why.", cases=2)
    kinds = {"formula": Tally(5), "empty": Tally(4, 3), "aliasing": Tally(1, 0, 1)}
    rows = [
        row("add", findings=[finding("first")], kinds=kinds | {"tails": Tally(0, 0, 2)}),
        row("addcmul", differences=[declared], notes={"a note": 1}),
        row("triu", reason="interrupted"),
        *map(absent, ("add", "addcmul", "triu")),
    ]
    times = {"ported": 2, "legacy": 4, "builtin": 3, "limit": 1}
    return result(rows, [timing(op, **times) for op in ("add", "addcmul")])


def benchmarks():
    ops, devices = [f"foreach_op{number}" for number in range(12)], ("cpu", "cuda")
    rows = [row(op, device, kinds={}) for device in devices for op in ops]
    timings = [
        timing(each.op, each.device, f"row {n}", ported=2, legacy=4, builtin=1 + n % 2 * 3, limit=1)
        for each in rows
        for n in range(4)
    ]
    return result(rows, timings, command="bench")


def test_a_real_fault_has_its_case_script_and_pictures(browser):
    report, _ = check("mul", f"{GALLERY}/faulty.py:writes_densely", ["int8"], workspace=GALLERY)
    failed = read_result(Path(report.result_file))
    browser.open(failed)
    browser.unfold()
    assert browser.value("document.body.innerText").startswith("✕ FAIL\n\n2 findings in ")
    assert browser.each(".script pre", "e.textContent") == [f.script for f in failed.findings]
    assert browser.each(".finding .body pre")[0].endswith("out: int8, shape (2,), strides (2,)")
    # It writes offsets 0 and 1, where out lies at 0 and 2.
    values, stray = (each.picture for each in failed.findings)
    assert (values.rows, stray.rows, stray.origin) == ((".x",), ("__.x.__",), (-2,))
    boxes = browser.each('figure:first-child [fill="url(#wrong)"]', "e.getBBox()")
    assert [(box["x"], box["width"]) for box in boxes] == [(1, 1), (3, 1)]
    assert len(browser.each(".finding figure")) == 4  # Each has a larger one too.


def test_not_run_is_no_pass_in_words_and_signs(browser):
    browser.open(mixed())
    assert browser.each(".grid .kind") == ["formula", "empty", "aliasing", "tails"]
    assert browser.each(".grid tbody tr", "[...e.cells].map(c => c.innerText).join(' ')") == [
        "add ✕ FAIL 10 ✓ ✕3 ◐ ○",
        "addcmul ✓ pass 10 ✓ · · ·",
        "triu ○ NOT RUN 10 ◐ ○ ○ ○",
    ]
    assert "NOT RUN on cuda: no GPU is visible" in browser.each("#checks-cuda")[0]
    assert not browser.each("#checks-cuda .pass")
    browser.open(result([row("add")]))
    assert browser.each("#verdict .badge") == ["✓ cpu: 1 op passed", "○ cuda: 1 op NOT RUN"]


def test_the_filter_narrows_every_section_but_not_the_verdict(browser):
    def ops():
        return set(browser.each("[data-op]", "e.dataset.op"))

    browser.open(mixed())
    for words, kept in (
        ("add", {"add"}),
        ("DD", {"add", "addcmul"}),
        ("add, tri", {"add", "triu"}),
    ):
        browser.filter(words)
        assert ops() == kept
    browser.element("[data-pick=triu]").click()
    assert ops() == {"triu"} and not browser.each("#speed, #differences, .finding")
    browser.filter("addcmul")
    assert "addcmul on cpu: 2 cases" in browser.each("#differences")[0]
    assert browser.each("h1") == ["✕ FAIL"]
    browser.filter("none")
    assert not ops() and browser.each("#filtered")[0].startswith("Showing 0 of 3 ops")
    browser.filter(" ")
    assert len(ops()) == 3


def test_bars_and_whiskers_are_to_scale(browser):
    browser.open(mixed())
    chart = ".chart[data-op=add]"
    assert browser.each(f"{chart} .bar > :first-child") == ["legacy", "ported", "built-in", "limit"]
    bars, whiskers = (browser.each(f"{chart} {tag}", "e.getBoundingClientRect()") for tag in "iu")
    zero, millisecond = bars[0]["left"], bars[0]["width"] / 4
    for time, bar, whisker in zip((4, 2, 3, 1), bars, whiskers, strict=True):
        ends = [(x - zero) / millisecond for x in (whisker["left"], bar["right"], whisker["right"])]
        assert ends == pytest.approx([0.9 * time, time, 1.1 * time], abs=0.02)


def test_many_benchmarks_are_summed_up_and_open_by_op(browser):
    browser.open(benchmarks())
    assert browser.each(".all .title") == ["All ops 48 rows, 24 slower"] * 2
    assert browser.each(".all .number") == ["2.00×", "1.00×"] * 2
    assert len(browser.each(".chart")) == 24
    browser.filter("foreach_op1")
    assert browser.each(".chart b") == [f"row {number}" for number in range(4)] * 2


# The lowest contrast of any text with the nearest plain background behind it, as WCAG defines it.
CONTRAST = """(() => {
  const parts = colour => colour.match(/[\\d.]+/g).map(Number);
  const linear = v => v <= 10 ? v / 3295 : ((v / 255 + .055) / 1.055) ** 2.4;
  const light = ([r, g, b]) => .2126 * linear(r) + .7152 * linear(g) + .0722 * linear(b) + .05;
  const behind = e => (c => c[3] === 0 ? behind(e.parentElement) : c)(
    parts(getComputedStyle(e).backgroundColor));
  const ratios = [...document.querySelectorAll("body *")]
    .filter(e => [...e.childNodes].some(node => node.nodeType === 3 && node.data.trim()))
    .map(e => light(parts(getComputedStyle(e).color)) / light(behind(e)));
  return [Math.min(...ratios.map(r => Math.max(r, 1 / r))), light(behind(document.body))];
})()"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("make", [mixed, benchmarks, made_up.hostile])
def test_it_is_legible_on_a_narrow_screen(make, scheme, browser):
    browser.open(make(), width=360, scheme=scheme)
    browser.unfold()
    assert browser.value("document.documentElement.scrollWidth") <= 360
    contrast, background = browser.value(CONTRAST)
    assert contrast >= 4.5 and (background > 0.5) == (scheme == "light")


def test_text_stays_text_even_in_packed_findings(browser):
    def elements(shown):
        browser.open(shown)
        browser.element("#more").click()
        wait_until(lambda: len(browser.each(".finding")) == 60, "all findings are shown", 30)
        return browser.value("[...document.querySelectorAll('*')].map(e => e.tagName)")

    assert elements(made_up.hostile("words", 60)) == elements(made_up.hostile(findings=60))
    browser.unfold()
    assert browser.each(".script pre", "e.textContent") == [HOSTILE + ESCAPED] * 60
    assert browser.value("window.hacked") is None
    browser.filter("none")
    assert not browser.each(".finding")


def test_of_ten_thousand_findings_few_are_laid_out_and_all_can_be_reached(browser):
    def last_shown():
        return browser.each(".finding summary code")[-1:]

    one = replace(finding("wrong"), script="import torch\n" * 200)
    rows = [
        row(f"op{op}", findings=[replace(one, id=f"{op}-{number}") for number in range(250)])
        for op in range(40)
    ]
    browser.open(result(rows))
    assert browser.file.stat().st_size < 2**21
    assert browser.value("document.querySelectorAll('*').length") < 5000
    assert browser.each("#shown") == ["50 of 10000."]
    browser.element("[data-pick=op39]").click()
    wait_until(lambda: browser.each("#shown") == ["50 of 250."], "the last op's are shown", 30)
    browser.element("#more").click()
    wait_until(lambda: last_shown() == ["39-249"], "the last one is shown", 30)
    assert not browser.each("#more")
