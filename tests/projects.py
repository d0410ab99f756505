"""Small git repositories to check, and a checker's side of them without a room."""

from uuid import uuid4

from ops.client.checker.judging import judge
from ops.client.checker.repos import Grants, Repo
from ops.client.checker.source import source_at
from ops.client.checker.workshop import Workshop
from ops.common.home import Home
from tests.checkouts import git

RECIPE = '[checks]\ntest = "sh test.sh"\n'


class Link(str):
    """The target of a symbolic link, in place of a file's text."""


class Project:
    """Its `main` has these files. A text of None deletes a file."""

    def __init__(self, folder, files):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.commit({".agent-room.toml": RECIPE, "test.sh": "true\n"} | files, on="main")

    def git(self, *arguments):
        return git(self.folder, *arguments).strip()

    def commit(self, files, *, on=None, after="main", message="Change"):
        """On a branch, or else on none, after that commit."""
        if on is None:
            self.git("checkout", "-q", "--detach", after)
        elif self.git("branch", "--show-current") != on:
            self.git("checkout", "-q", on)
        for name, text in files.items():
            (file := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)
            if isinstance(text, Link):
                file.symlink_to(text)
            elif text is not None:
                file.write_bytes(text if isinstance(text, bytes) else text.encode())
        self.git("add", "--all", "--force")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")


class Judge:
    """`asked` has the plans that needed the human's yes, which it gives."""

    def __init__(self, checkout, **grants):
        self.home, self.asked = Home.at(checkout.with_name(f"{checkout.name}-home")), []
        self.repo = Repo(uuid4(), "shop", "0" * 16, source_at(checkout), Grants(**grants), "no token")
        self.workshop = Workshop(self.home, self.repo)

    def __call__(self, commit, previous=None, needs=()):
        job = {"delivery": 1, "task": str(uuid4()), "commit": commit, "previous": previous, "needs": list(needs)}
        return judge(self.workshop, job, self.asked.append)


def codes(found):
    return {check.name: check.exit_code for check in found.findings.checks}
