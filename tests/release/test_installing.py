"""What a user installs works outside the checkout."""

import json
import zipfile

import pytest

from devtools.cache import run
from devtools.installs import built_wheel, copy_of_checkout, lowest_versions, new_environment

pytestmark = pytest.mark.java


def assert_works(programs, directory):
    result = json.loads(run(programs / "icewright", "demo", "demo", "--json", cwd=directory).splitlines()[0])
    assert (result["after"]["delete_files"], result["after"]["checksum"]) == (0, result["before"]["checksum"])
    run(programs / "icewright", "inspect", "shop.orders", "--html", "report.html", cwd=directory / "demo")
    assert "shop.orders" in (directory / "demo/report.html").read_text()
    assert "1000000" in run(programs / "icewright", "sql", "SELECT count(*) FROM shop.orders", cwd=directory / "demo")


def test_a_wheel_on_the_lowest_versions_of_its_dependencies(tmp_path):
    wheel = built_wheel(tmp_path)
    with zipfile.ZipFile(wheel) as archive:
        assert "icewright/py.typed" in archive.namelist()
    assert_works(new_environment(tmp_path / "env", wheel, *lowest_versions()), tmp_path)


def test_a_git_address_on_the_newest_versions(tmp_path):
    source = copy_of_checkout(tmp_path / "source")
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    for command in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "All")):
        run("git", *command, cwd=source)
    assert_works(new_environment(tmp_path / "env", f"git+file://{source}"), tmp_path)
