"""`webhook`: hearing of your queue when you are away."""

from typing import Annotated

from typer import Argument, BadParameter, Exit, Option

from bus.contract.channels import CallOutcome, ChannelState, ListChannels, SendTest, SetWebhook, WebhookFormat
from ops.cli.api import signed_in
from ops.cli.browser import browser_origin
from ops.cli.options import AsJson, text_or_stdin
from ops.cli.output import age, command, line, local_time, say, show


def webhook(
    url: Annotated[str | None, Argument(metavar="[URL]", help="`-` reads it from stdin.")] = None,
    off: Annotated[bool, Option("--off", help="Remove the webhook.")] = False,
    link: Annotated[str | None, Option(metavar="URL", help="Where its links go, if not where `open` does.")] = None,
    format_: Annotated[WebhookFormat | None, Option("--format", help="By default, the URL's host decides.")] = None,
    test: Annotated[bool, Option("--test", help="Send a test, and say what came of it.")] = False,
    _json: AsJson = False,
) -> None:
    """Have ntfy, Slack, Discord or a URL of your own told when something waits for you. It gets no content."""
    if off and (url or test):
        raise BadParameter("--off goes with neither a URL nor --test.")
    if format_ and not url:
        raise BadParameter("Give the URL with --format.")
    with signed_in() as api:
        if url or off:
            api.call(SetWebhook, url=url and text_or_stdin(url), link=link or browser_origin(api), format=format_)
        tested = api.call(SendTest) if test else None
        found = next((each for each in api.call(ListChannels)["channels"] if each["format"] != "push"), None)
    goes = f"Calls go to {found['host']}, in the format {found['format']}." if found else "You have no webhook."
    show({"webhook": found, "test": tested} if tested else {"webhook": found}, line(goes))
    if tested:
        _report_test(tested)
    elif found:
        _report_last_call(found)


def _report_test(tested: CallOutcome) -> None:
    if not tested["delivered"]:
        say(line((f"The test failed: {tested['outcome']}. Check the URL and the format.", "red")))
        raise Exit(1)
    say(line("The test was delivered."))


def _report_last_call(channel: ChannelState) -> None:
    if not channel["called_at"]:
        say(command("webhook --test", "To try it:"))
        return
    say(line(f"The last, {age(channel['called_at'])}: {channel['outcome']}."))
    if channel["retry_at"]:
        say(line(f"Failures in a row: {channel['failures']}. No call before {local_time(channel['retry_at'])}."))
