"""What a REST catalog is sent to drop a table or to create a namespace, and what its answers are taken to mean."""

import pytest

from icewright import AccessError, CommitUnknownError, InvalidRequestError
from icewright.catalogs.rest_client import DROP_TABLE, LOAD_TABLE, UNREGISTER_TABLE
from icewright.operations.tables.naming import create_namespace
from tests.kit.rest import reply
from tests.kit.warehouse import files_in, run

SIGNS = {"remote-signing-config": {}}


def answer_deletes(rest, answer):
    rest.before = lambda request: answer if request.method == "DELETE" else None


@pytest.mark.parametrize(
    ("settings", "extra", "clause", "is_asked"),
    [
        ({}, {}, "PURGE", False),
        ({}, SIGNS, "PURGE", True),
        ({"rest-catalog-purge": "true"}, {}, "PURGE", True),
        ({"rest-catalog-purge": "true"}, SIGNS, "", False),
    ],
)
def test_who_deletes_the_files(rest, table, settings, extra, clause, is_asked):
    rest.shown = lambda answer: answer | extra
    answer_deletes(rest, reply(204, b""))
    run(f"DROP TABLE t {clause}", tables={"t": rest.table(settings=settings)})
    (sent,) = (request.query for request in rest.requests if request.method == "DELETE")
    assert sent == {"purgeRequested": str(is_asked).lower()}
    assert any(path.suffix == ".parquet" for path in files_in(table.location)) == (is_asked or not clause)


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (reply(403), AccessError),
        (reply(404), InvalidRequestError),
        (reply(500), CommitUnknownError),
        (reply(200, b"<html>"), CommitUnknownError),
    ],
)
def test_no_file_goes_unless_the_table_surely_has(rest, table, answer, error):
    files = files_in(table.location)
    answer_deletes(rest, answer)
    with pytest.raises(error):
        run("DROP TABLE t PURGE", tables={"t": rest.table()})
    assert files_in(table.location) == files


def test_a_drop_that_succeeds_when_it_is_sent_again_has_succeeded(rest, table):
    answers = [reply(503, **{"Retry-After": "1"}), reply(204, b"")]
    rest.before = lambda request: answers.pop(0) if request.method == "DELETE" else None
    run("DROP TABLE t", tables={"t": rest.table()})
    assert answers == []


@pytest.mark.parametrize("is_offered", [True, False])
def test_a_table_is_unregistered_by_the_request_for_that_where_there_is_one(rest, table, is_offered):
    rest.config = {"endpoints": [LOAD_TABLE, DROP_TABLE, *[UNREGISTER_TABLE] * is_offered]}
    answers = {"DELETE": reply(204, b""), "POST": reply(200, {"metadata-location": "/later.json", "metadata": {}})}
    rest.before = lambda request: answers.get(request.method)
    rows = run("CALL system.unregister_table('db', 't')", catalog="c")
    assert rows == [("db.t", "/later.json" if is_offered else table.handle.load().path)]
    (sent,) = (request.target.rpartition("/")[2] for request in rest.requests if request.method != "GET")
    assert sent == ("unregister" if is_offered else "t?purgeRequested=false")


def test_a_route_that_is_not_offered_is_not_tried(rest):
    rest.config = {"endpoints": ["GET /v1/{prefix}/namespaces"]}
    with pytest.raises(InvalidRequestError, match="no way to create a namespace"):
        create_namespace(rest.open(), "new", {}, if_not_exists=False, dry_run=False)
    assert {request.method for request in rest.requests} == {"GET"}


def test_a_dry_run_stages_no_table(rest, table):
    assert run("CREATE TABLE db.u AS FROM db.t", catalog="c", dry_run=True) == [
        ("db.u", "created", None, len(table.ids()), None)
    ]
    assert {request.method for request in rest.requests} == {"GET"}
