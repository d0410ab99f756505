import re

import pytest

from tests.reference import DOCS, current

PAGES = sorted(DOCS.glob("*.md"))
README, INDEX = DOCS.parent / "README.md", DOCS / "README.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_matches_the_code_and_the_index_lists_it(page):
    assert page.read_text() == current(page), "run `make docs`"
    assert page == INDEX or f"({page.name})" in INDEX.read_text()


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
