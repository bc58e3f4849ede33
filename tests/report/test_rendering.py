"""The summary and the page, for jobs of every size and state, and for text that looks like markup."""

import subprocess
import sys
from html.parser import HTMLParser

import pytest
from msgspec.structs import replace

from kubereduce import report
from kubereduce.tasks import Done, Failed
from tests.report.simulated import SPLIT, is_first_try, is_map, simulate

MARKUP = "</pre></svg><script>alert(1)</script><img src=x>$\\frac{$&amp;{{7*7}}"
CONTROLS = "\x1b[2J\r\u202e\x00"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html.encode().decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.text += data


def with_text_everywhere(text):
    def change(start, seconds, outcome):
        if is_map(start, 0) and is_first_try(start):
            return seconds, Failed("code", f"message{text}")
        return seconds, replace(outcome, counters={f"counter{text}": 1}) if isinstance(
            outcome, Done
        ) else outcome

    return simulate(
        name=f"name{text}",
        files=[(f"/path{text}", 9 * SPLIT)],
        workers=["$\\x{$<b>日本", "w\x1b\x00"],
        shares=[9, 1, 1, 1],
        reducers=4,
        hot_key=f"key{text}",
        change=change,
    )


def test_markup_in_keys_paths_and_messages_stays_text():
    page = Page(report.page(with_text_everywhere(MARKUP)))

    assert not page.tags & {"script", "img"}
    for where in ("name", "/path", "key", "counter", "message"):
        assert where + MARKUP in page.text
    assert "$\\x{$<b>日本 · node-0" in page.text  # the timeline's label


@pytest.mark.parametrize("render", [report.summary, report.page])
def test_control_characters_are_spelt_out(render):
    text = render(with_text_everywhere(CONTROLS))

    assert not set(text) & set("\x1b\r\u202e\x00")
    assert r"key\x1b[2J\r\u202e\x00" in text


def test_ten_thousand_tasks_make_a_small_page_that_loads_nothing():
    history = simulate(
        files=[("/a", SPLIT // 8)] * 9000, reducers=1000, workers=[f"w-{i}" for i in range(60)]
    )

    html = report.page(history)

    page = Page(html)
    assert len(html) < 500_000
    assert page.links
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert "9,000/9,000" in page.text
    assert len(report.summary(history).splitlines()) < 40


@pytest.mark.parametrize(
    ("conditions", "state"),
    [
        ({"workers": []}, "Pending, 0% done"),
        ({"until": 5}, "Running, 38% done"),
        ({"files": []}, "Complete in"),
        ({"change": lambda *_: (0, Failed("input", "no such file"))}, "Failed after 0.00 s"),
    ],
)
def test_a_job_in_any_state_has_a_report(conditions, state):
    history = simulate(**conditions)
    assert state in report.summary(history)
    assert state in Page(report.page(history)).text


def test_the_summary_does_not_wait_for_the_plotting_library():
    code = "import sys, kubereduce.report; print({'matplotlib', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
