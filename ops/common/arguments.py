"""Argument parsing for the commands that a client runs as hooks."""

import argparse
from typing import NoReturn


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"{self.format_usage()}{message}\n")  # the usual 2 would wake the session, or block its tool call
