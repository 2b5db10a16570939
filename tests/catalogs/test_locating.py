import shutil
from pathlib import Path

import pytest
from pyiceberg.catalog.sql import SqlCatalog

import icewright
from icewright import InvalidRequestError
from icewright.catalogs.locate import named_catalog
from tests.kit.faults import racing, replayable
from tests.kit.tables import SmallTable


def filled(table):
    table.append([(1, "x")], [(2, "x")])
    return table


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    address = f"sqlite:///{tmp_path}/catalog.db"
    monkeypatch.setenv("PYICEBERG_CATALOG__PROD__URI", address)
    with SqlCatalog("prod", uri=address) as catalog:
        catalog.create_namespace("db")
        yield catalog


@pytest.fixture
def orders(catalog, tmp_path):
    ours = named_catalog("prod", replayable(), "")
    return filled(SmallTable(tmp_path / "orders", create=lambda document: ours.create("db.orders", document)))


@pytest.mark.parametrize("spelling", ["{}", "{}/", "file:{}", "file://{}", "t0", "./t0"])
def test_a_directory_in_any_spelling(new_table, monkeypatch, tmp_path, spelling):
    table = filled(new_table())
    monkeypatch.chdir(tmp_path)
    icewright.open_table(spelling.format(table.location)).compact(rewrite_all=True)
    assert len(table.files().data) == 1


@pytest.mark.parametrize("hint", [None, "1", "1\n", "99", "not a number"])
def test_the_version_hint_is_only_a_hint(new_table, hint):
    table = filled(new_table())
    path = Path(table.location, "metadata/version-hint.text")
    path.unlink() if hint is None else path.write_text(hint)
    icewright.open_table(table.location).compact(rewrite_all=True)
    assert (path.read_text(), table.ids()) == ("3", [1, 2])


def test_a_copy_is_read_only_and_the_error_names_both_places(new_table, tmp_path):
    table = filled(new_table())
    copy = icewright.open_table(shutil.copytree(table.location, tmp_path / "copy"))
    assert copy.fingerprint().row_count == 2
    with pytest.raises(InvalidRequestError, match=f"{tmp_path}/copy is a copy of the one in {table.location}"):
        copy.compact()


def test_one_metadata_file_is_read_only(new_table):
    pinned = icewright.open_table(f"{filled(new_table()).location}/metadata/v2.metadata.json")
    assert pinned.compact(rewrite_all=True, dry_run=True).rewritten_data_files_count == 2
    with pytest.raises(InvalidRequestError, match="read-only"):
        pinned.compact()


def test_a_catalogs_table_is_changed_only_through_the_catalog(orders, catalog):
    with pytest.raises(InvalidRequestError, match="Go through that catalog"):
        icewright.open_table(orders.location).compact()
    racing(icewright.open_table("db.orders", catalog="prod"), lambda: orders.append([(3, "x")])).compact(
        rewrite_all=True
    )
    assert sorted(catalog.load_table("db.orders").scan().to_arrow()["id"].to_pylist()) == [1, 2, 3]
    assert len(orders.files().data) == 2


def test_a_pyiceberg_table_is_taken_as_it_is(orders, catalog):
    assert icewright.open_table(catalog.load_table("db.orders")).compact(rewrite_all=True).added_data_files_count == 1


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        ("db.order", "prod", "Did you mean 'db.orders'"),
        ("db.orders", "prd", "Did you mean 'prod'"),
        ("db.orders", None, "--catalog: prod"),
        ("/no/such/place", None, "does not exist"),
    ],
)
def test_a_wrong_name_is_explained(orders, table, name, message):
    with pytest.raises(InvalidRequestError, match=message):
        icewright.open_table(table, catalog=name).fingerprint()


def test_superseded_metadata_files_are_erased_where_the_table_asks(new_table):
    properties = {"write.metadata.delete-after-commit.enabled": "true", "write.metadata.previous-versions-max": "1"}
    table = filled(new_table(properties=properties))
    table.table.compact(rewrite_all=True)
    assert sorted(path.name for path in Path(table.location).glob("metadata/v*.json")) == [
        "v2.metadata.json",
        "v3.metadata.json",
    ]
