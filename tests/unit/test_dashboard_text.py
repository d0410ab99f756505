"""Text is marked, laid out and compared without losing any of it, and at a bounded cost."""

import html
import random
import re

import pytest

from dashboard.text.diffs import changed_lines, changes
from dashboard.text.markdown import markdown
from dashboard.text.marks import marked, with_hits
from dashboard.views.dependencies import pictures
from tests.texts import PIECES

TAG = re.compile(r"<[^>]*>")


def text_of(markup):
    return html.unescape(TAG.sub("", str(markup)))


def texts(count):
    dice = random.Random(0)
    return ["".join(dice.choices(PIECES, k=dice.randint(1, 80))) for _ in range(count)]


def test_marking_keeps_every_character_in_order():
    for text in [*texts(2_000), "`a` " * 1_000, "-a\n+b\n" * 600]:
        assert text_of(marked(text)) == text == text_of(with_hits(text, 'word "<b>" *'))


def test_code_diffs_and_web_links_are_marked():
    shown = marked("Run `make` (see https://a.example/x).\n- old\n+ new\n\n- a\n- list javascript:alert(1) <b>")
    assert '<code dir="ltr">`make`</code>' in shown
    assert re.findall(r'href="(.*?)"', shown) == ["https://a.example/x"]
    assert re.findall(r'<(ins|del) class="lines">(.*?)<', shown) == [("del", "- old"), ("ins", "+ new")]
    assert "<b>" not in shown


def test_markdown_loses_no_letter_and_adds_no_tag_of_the_authors():
    for text in texts(1_000):
        shown = markdown(text)
        assert re.findall(r"[^\W\d_]", text_of(shown)) == re.findall(r"[^\W\d_]", text), text
        assert "<b>" not in shown


@pytest.mark.parametrize(
    "kept",
    ["src/cart/__init__.py", "3*0.335*1", "C:\\Users\\me\\.ssh", '[a](http://a.example "title")', "![i](x)", "[n]: x"],
)
def test_markdown_leaves_the_text_of_a_line_as_it_is(kept):
    assert kept in text_of(markdown(f"# Title\n\n{kept}"))


def test_markdown_lays_out_blocks_and_shows_the_source_of_one_that_would_lose_words():
    shown = markdown(
        "# T\n\n|a|b|\n|-|-:|\n|1|2|\n\n```py secret words\nx\n```\n\n|a|\n|-|\n|`x|y`|\n\n- old\n+ new\n\n7. seven"
    )
    for part in (
        '<h3 dir="auto">T',
        '<td class="right">2',
        "py secret words",
        "|`x|y`|",
        '"minus"',
        '"plus"',
        'value="7"',
    ):
        assert part in shown


@pytest.mark.parametrize(
    "bomb", ["|a" * 500 + "\n" + "|-" * 500 + "\n" + "a\n" * 999, ">" * 90 + " a\n" + "b\n" * 31_000, "- a\n" * 16_000]
)
def test_costly_markdown_is_shown_whole_at_no_more_than_a_few_times_its_size(bomb):
    shown = markdown(bomb)
    assert len(shown) < 2 * len(bomb) + 500
    assert text_of(shown).endswith(bomb[-500:])


def test_a_diff_shows_only_the_lines_that_changed_in_a_long_text():
    old = [f"line {number}" for number in range(2_100)]
    new = ["first", *old[1:1_000], "middle", *old[1_001:], "last"]
    shown = changed_lines("\n".join(new), "\n".join(old))
    assert re.findall(r"<(?:ins|del)>(.*?)<", shown) == ["- line 0", "+ first", "- line 1000", "+ middle", "+ last"]
    assert changes("a <i> c", "a b c") == "a <del>b</del><ins>&lt;i&gt;</ins> c"


def test_a_diff_holds_both_texts_whole_even_when_it_gives_up():
    for old, new in [*zip(texts(200), texts(201)[1:], strict=True), ("a b " * 1_000, "b c a " * 600)]:
        shown = str(changes(new, old))
        assert text_of(re.sub("(?s)<del>.*?</del>", "", shown)) == new
        assert text_of(re.sub("(?s)<ins>.*?</ins>", "", shown)) == old


def test_a_picture_holds_each_connected_task_once_below_its_predecessors():
    dice = random.Random(0)
    for _ in range(50):
        tasks = []
        for number in range(30):
            before = dice.sample([task["task"] for task in tasks], min(number, dice.choice([0, 1, 1, 2])))
            tasks.append({"task": str(number), "depends_on": before, "since": dice.random(), "progress": "ready"})
        connected = {id_ for task in tasks if task["depends_on"] for id_ in (task["task"], *task["depends_on"])}
        drawn = [[task["task"] for task in picture["tasks"]] for picture in pictures(tasks)]
        assert sorted(id_ for group in drawn for id_ in group) == sorted(connected)
        for group in drawn:
            assert all(set(tasks[int(id_)]["depends_on"]) <= set(group[:row]) for row, id_ in enumerate(group))
