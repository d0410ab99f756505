"""Logging a bug without logging what a user wrote."""

import logging
import traceback


def log_bug(log: logging.Logger, doing: str, error: BaseException) -> None:
    """The exception's type and place. Its message is left out: libraries quote their input there."""
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            log_bug(log, doing, inner)
        return
    log.error("%s while %s\n%s", type(error).__name__, doing, "".join(traceback.format_tb(error.__traceback__)))
