"""The manual's tables of settings, which are generated."""

import runpy

from myopia_core.options import Options
from support import ROOT

SCRIPT = runpy.run_path(str(ROOT / "docs/settings.py"))


def test_the_page_is_up_to_date():
    assert SCRIPT["PAGE"].read_text("utf-8") == SCRIPT["page"](), "Run: python docs/settings.py"


def test_it_has_every_declared_setting():
    page = SCRIPT["page"]()
    for kind in Options.__subclasses__():
        for name, option in kind.declared().items():
            assert f"| `{name}` |" in page and option.help in page, name
