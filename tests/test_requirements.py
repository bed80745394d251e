from configparser import ConfigParser
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from pandas.compat._optional import VERSIONS


@pytest.mark.parametrize("name", ["jinja2", "openpyxl", "tabulate"])
def test_what_pandas_imports_for_us_is_new_enough_for_pandas(name):
    """pip does not know these limits, so it would keep an old version beside a new pandas."""
    setup = ConfigParser()
    setup.read(Path(__file__).parents[1] / "setup.cfg")
    extra = map(Requirement, setup["options.extras_require"]["all"].split())
    (lowest,) = next(one for one in extra if one.name == name).specifier
    assert Version(lowest.version) >= Version(VERSIONS[name])
