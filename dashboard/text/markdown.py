"""A Markdown artifact: its headings, lists, quotes, tables and code are laid out, and their text stays as written.

A block that would lose a word by that, such as a table row with too many cells, is shown as its source.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from markupsafe import Markup, escape

from bus import limits
from dashboard.text.marks import IN_CODE, IN_MARKDOWN, Marker

BULLETS = {"+": "plus", "-": "minus", "*": "star"}
LAYOUT = re.compile(r"[\s#>*+\-_=|`~:.)\\]+")
TOO_COSTLY = '<p class="muted">The rest has too many parts to lay out, so it is shown as its source.</p>'


class _TooCostly(Exception):
    pass


def _count_step(state: StateBlock, line: int, _end: int, _silent: bool) -> bool:
    """The parser tries this rule at every line that may start or end a block."""
    state.env["steps"] += 1
    pipes = state.src.count("|", state.bMarks[line], state.eMarks[line])
    if state.env["steps"] + len(state.tokens) > limits.MARKDOWN_STEPS or pipes > limits.MARKDOWN_CELLS:
        raise _TooCostly
    return False


_PARSER = MarkdownIt("js-default", {"maxNesting": 12}).disable(["reference", "lheading"])
_PARSER.block.ruler.before("table", "steps", _count_step, {"alt": ["paragraph", "blockquote", "list"]})


def markdown(text: str) -> Markup:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    lines, marker, html, done = text.split("\n"), Marker(text), [], 0
    tokens: list[Token] = []
    with suppress(_TooCostly):
        _PARSER.block.parse(text, _PARSER, {"steps": 0}, tokens)
    for block in _whole_blocks(tokens):
        assert block[0].map
        source, done = "\n".join(lines[done : block[0].map[1]]), block[0].map[1]
        kept = "".join(token.info + token.content for token in block)
        lossless = len(LAYOUT.sub("", kept)) >= len(LAYOUT.sub("", source))
        html += [_html(token, marker) for token in block] if lossless else [_source(source.strip("\n"))]
    if (rest := "\n".join(lines[done:])).strip():
        html += [TOO_COSTLY, _source(rest)]
    return Markup("".join(html))


def _whole_blocks(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    for end, token in enumerate(tokens, 1):
        if token.level == 0 and token.nesting <= 0:
            yield tokens[start:end]
            start = end


def _source(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"


def _html(token: Token, marker: Marker) -> str:
    match token.type:
        case "inline":
            return marker.mark(token.content, IN_MARKDOWN)
        case "fence" | "code_block":
            code = marker.mark(token.content, IN_CODE) if token.info.startswith("diff") else escape(token.content)
            return f"<pre><small>{escape(token.info)}</small><code>{code}</code></pre>"
        case "heading_open" | "heading_close":  # below the page's own headings, which it must not pass for
            tag = f"h{min(int(token.tag[1]) + 2, 6)}"
            return f'<{tag} dir="auto">' if token.nesting > 0 else f"</{tag}>"
        case "table_open":
            return '<div class="scroll" role="region" aria-label="A table" tabindex="0"><table>'
        case "table_close":
            return "</table></div>"
        case "th_open" | "td_open":
            return f'<{token.tag} class="{str(token.attrs.get("style", "")).removeprefix("text-align:")}">'
        case "list_item_open":
            mark = f'class="{BULLETS[token.markup]}"' if token.markup in BULLETS else f'value="{int(token.info)}"'
            return f'<li {mark} dir="auto">'
        case "paragraph_open":
            return '<p class="exact" dir="auto">'
    return f"</{token.tag}>" if token.nesting < 0 else f"<{token.tag}>"
