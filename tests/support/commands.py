"""Running the `myopia` command in this process, and looking at what it wrote."""

import json
from pathlib import Path

from myopia_core.cli import main


def names_in(folder):
    """Returns every file below a folder, by its path inside it. A folder that does not exist has none."""
    return sorted(each.relative_to(folder).as_posix() for each in Path(folder).rglob("*") if each.is_file())


def statuses(photo):
    """Returns the status of each face in one photo of a JSON result."""
    return [each["status"] for each in photo["faces"]]


class Myopia:
    """Each call checks the exit code. What went to standard error is then in `errors`."""

    def __init__(self, capsys, model):
        self._capsys = capsys
        self._model = model
        self.errors = ""

    def text(self, *arguments, code=0):
        self._capsys.readouterr()
        if arguments[0] == "protect":
            arguments = (*arguments, "--model", self._model)
        returned = main([*map(str, arguments)])
        printed, self.errors = self._capsys.readouterr()
        assert returned == code, printed + self.errors
        return printed

    def __call__(self, *arguments, code=0):
        return json.loads(self.text(*arguments, "--json", code=code))

    def refusal(self, *arguments):
        """Returns the message of a command that must stop without a result."""
        assert not self.text(*arguments, code=1)
        return self.errors
