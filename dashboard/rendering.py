"""Templates. They escape all text, except what `dashboard.text` has turned into markup."""

import operator
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from bus import digest_words, limits
from bus.contract.catalog import API
from bus.prompts import NOT_WHOLE, WANTS
from bus.text import policy_words
from bus.waiting import NEEDS
from bus.wire import Json, dumps
from dashboard.text.diffs import changed_lines, changes
from dashboard.text.markdown import markdown
from dashboard.text.marks import marked, signed, with_hits

_TEMPLATES = Environment(
    loader=PackageLoader("dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {each.__name__: each for each in (marked, markdown, signed, with_hits, changes, changed_lines)}
_TEMPLATES.filters["json"] = lambda value: dumps(value).decode()
_TEMPLATES.tests["contains"] = operator.contains
_TEMPLATES.globals.update(
    limits=limits,
    digest_words=digest_words,
    NEEDS=NEEDS,
    NOT_WHOLE=NOT_WHOLE,
    WANTS=WANTS,
    go_on=policy_words.go_on,
    counted=policy_words.counted,
    proposal_in_words=policy_words.proposal_in_words,
    version=version("agent-room"),
    takes_key=lambda op: "key" in API[op].model_fields,
)


def render(template: str, context: Json) -> bytes:
    return _TEMPLATES.get_template(f"{template}.html").render(context, page=template).encode()
