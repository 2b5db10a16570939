import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from prometheus_client.parser import text_string_to_metric_families

from icewright import AccessError, InvalidRequestError
from icewright.operations.compact import rewrite
from icewright.service.history import History
from icewright.storage.local import LocalStorage
from tests.kit import clustering
from tests.kit.maintenance import Shop, bulk, litter
from tests.kit.rest import small_catalog
from tests.kit.scheduling import Service
from tests.kit.tables import schema_of


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop")


def test_it_finds_new_tables_and_wakes_on_commits(shop):
    first, service = shop.table("a"), Service(shop)
    assert service.tick() == []
    litter(first), litter(shop.table("b"))
    assert (service.tick(1), service.tick(), service.tick(300), service.tick()) == ([], ["shop.a"], ["shop.b"], [])
    (run,) = service.history.runs(10, "shop.a")
    assert (run["before"]["data_files"], run["after"]["data_files"], service["shop.a"].health) == (6, 1, "healthy")


def test_it_wakes_when_a_partition_settles_and_reads_no_manifest_until_then(shop, monkeypatch):
    litter(shop.table("a"), 3)
    service, read, paths = Service(shop), LocalStorage.read, []
    assert service.tick() == []
    monkeypatch.setattr(LocalStorage, "read", lambda self, path, *rest: paths.append(path) or read(self, path, *rest))
    assert (service.tick(), [path.rpartition(".")[2] for path in paths]) == ([], [])
    assert service.tick(900) == ["shop.a"]


def test_a_rest_catalog_sends_all_snapshots_only_after_a_change(shop):
    with small_catalog() as rest:
        table = rest.tables["shop", "a"] = shop.table("a", properties={"gc.enabled": "false"})
        shop.catalog = rest.open()
        service = Service(shop)
        service.tick(), service.tick()
        rest.requests.clear()
        assert (service.tick(), service.tick()) == ([], [])
        assert [request.query["snapshots"] for request in rest.requests] == ["refs", "refs"]
        litter(table)
        assert service.tick() == ["shop.a"]


def test_the_most_urgent_goes_first_but_none_starves(shop):
    mild, greedy = shop.table("mild", properties={"icewright.min-input-files": "2"}), shop.table("greedy")
    litter(mild, 2)
    service, turns = Service(shop, poll_interval="1s"), []
    while "shop.mild" not in turns:
        assert len(turns) < 6
        litter(greedy, 8)
        turns += service.tick(6, turns=1)
    assert turns[:2] == ["shop.greedy"] * 2


def test_a_failing_table_is_tried_ever_more_rarely_and_then_recovers(shop):
    broken, other, service = litter(shop.table("a")), shop.table("b"), Service(shop)
    os.rename(path := broken.files().data[0].path, f"{path}.away")
    tried = [tick for tick in range(60) if service.tick(20)]
    gaps = [later - earlier for earlier, later in pairwise(tried)]
    assert (len(tried), gaps == sorted(set(gaps)), service["shop.a"].health) == (5, True, "failing")
    assert path in service["shop.a"].error
    litter(other)
    assert service.tick(60) == ["shop.b"]
    os.rename(f"{path}.away", path)
    assert (service.tick(4000), service.tick()) == (["shop.a"], [])
    assert (service["shop.a"].health, service["shop.a"].failures) == ("healthy", 0)


def test_a_mistyped_property_shows_on_its_table_until_it_is_corrected(shop):
    table, service = litter(shop.table("a", properties={"icewright.verify": "contents"})), Service(shop)
    assert (service.tick(), "Did you mean 'content'?" in service["shop.a"].error) == ([], True)
    table.set_properties({"icewright.verify": "content"})
    assert service.tick(100) == ["shop.a"]


def test_known_tables_stay_in_care_while_the_catalog_cannot_be_listed(shop, monkeypatch):
    def refuse(_):
        raise AccessError("denied")

    def listing_errors():
        parts = (each.partition(" could not be listed: ") for each in service.scheduler.warnings())
        return [error for _, is_failed, error in parts if is_failed]

    table, service = shop.table("a"), Service(shop)
    service.tick()
    monkeypatch.setattr(shop.catalog, "table_names", refuse)
    litter(table)
    assert (service.tick(400), listing_errors()) == (["shop.a"], ["denied"])
    monkeypatch.setattr(shop.catalog, "table_names", lambda _: [])
    assert (service.tick(), service.scheduler.tables(), listing_errors()) == ([], [], [])


@pytest.mark.parametrize(("policy", "status"), [({}, "failed"), ({"verify": "counts"}, "maintained")])
def test_content_is_verified_by_default(shop, monkeypatch, policy, status):
    table, merge = litter(shop.table("a")), rewrite.merge
    monkeypatch.setattr(
        rewrite, "merge", lambda *given, **named: merge(*given, **named) and table.write([(0, "wrong")] * 6)
    )
    service = Service(shop, policy)
    service.tick()
    assert service.history.runs(1)[0]["status"] == status


def test_erasing_keeps_its_interval_even_across_a_restart(shop):
    table, policy = shop.table("a"), {"expire-snapshots": True, "max-snapshot-age": "1s", "settle-time": "7d"}
    for number in range(2):
        table.append(bulk(number, 1))
    assert (Service(shop, policy).tick(), len(table.metadata.snapshots)) == (["shop.a"], 1)
    table.append(bulk(2, 1))
    restarted = Service(shop, policy)
    assert (restarted.tick(3600), restarted.tick(6 * 3600), len(table.metadata.snapshots)) == ([], ["shop.a"], 1)


def test_a_turn_too_small_for_any_work_is_a_failure_that_says_so(shop):
    litter(shop.table("a"))
    service = Service(shop, max_bytes="1")
    assert (service.tick(), service.tick()) == (["shop.a"], [])
    assert "max-bytes" in service["shop.a"].error


def test_a_second_instance_finds_the_work_done(shop):
    table, one, other = litter(shop.table("a")), Service(shop), Service(shop)
    other.scheduler.watch()
    assert (one.tick(), other.scheduler.work(), len(other.history.runs(10))) == (["shop.a"], True, 1)
    assert len(table.metadata.snapshots) == 2


def test_old_runs_are_forgotten(shop):
    table, service = litter(shop.table("a")), Service(shop)
    service.tick()
    litter(table)
    service.tick(31 * 86_400)
    assert [run["before"]["data_files"] for run in service.history.runs(10)] == [7]


@pytest.mark.parametrize("statement", ["PRAGMA user_version = 2", "CREATE TABLE iceberg_tables (name)"])
def test_a_history_of_another_version_or_program_is_refused(tmp_path, statement):
    with closing(sqlite3.connect(tmp_path / "h.db")) as database:
        database.execute(statement)
    with pytest.raises(InvalidRequestError, match="schema version"):
        History(str(tmp_path / "h.db"), 1)


def test_a_heading_that_matches_no_table_is_named_once(shop, caplog):
    litter(shop.table("a"))
    litter(shop.table("b"))
    service = Service(shop, headings={"demo.shop.b": {"enabled": False}, "shop.c": {"enabled": False}})
    assert service.tick() == ["shop.a"]
    assert [message.split('"')[1] for message in caplog.messages if "matches no table" in message] == ["shop.c"]


def test_rows_are_deleted_when_they_come_of_age_in_a_table_that_nobody_writes(shop):
    table = shop.table("a", schema_of(id="long", at="timestamptz"))
    table.append([(1, datetime.now(UTC) - timedelta(days=29)), (2, datetime.now(UTC))])
    service = Service(shop, {"retention-column": "at", "retention-age": "30d"})
    assert (service.tick(), table.ids()) == ([], [1, 2])
    assert (service.tick(2 * 86_400), table.ids()) == (["shop.a"], [2])


def test_overlapping_files_on_a_named_branch_give_a_table_its_turn(shop):
    table = shop.table("a", properties=clustering.TARGET)
    table.declare_order(clustering.ASCENDING)
    table.append(clustering.batch(0))
    table.set_ref("audit", table.metadata.head("main").id)
    service = Service(shop, {"branches": ["audit"], "max-clustering-depth": 2})
    assert service.tick() == []
    table.append(clustering.batch(1), clustering.batch(2), branch="audit")
    assert (service.tick(), service.tick()) == (["shop.a"], [])
    (run,) = service.history.runs(10, "shop.a")
    assert [(step["name"], step["branch"]) for step in run["steps"]] == [("recluster", "audit")]


def test_statistics_that_fall_behind_give_a_table_its_turn(shop):
    table, service = shop.table("a"), Service(shop)
    table.append(bulk(0, 10))
    table.table.analyze()
    assert service.tick() == []
    table.append(bulk(10, 10))
    assert (service.tick(), service.steps(), service.tick()) == (["shop.a"], [("analyze", "done")], [])


def test_an_unchanged_table_costs_one_conditional_request_a_poll(shop):
    with small_catalog() as rest:
        rest.tables["shop", "a"] = shop.table("a")
        shop.catalog = rest.open()
        service = Service(shop)
        service.tick(), service.tick()
        rest.requests.clear()
        service.tick(), service.tick(1)
        assert ["If-None-Match" in request.headers for request in rest.requests] == [True]


def test_counters_start_at_zero_and_count_what_a_run_cost_and_gained(shop):
    def samples():
        families = text_string_to_metric_families(service.scheduler.metrics.text().decode())
        return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}

    table, service = shop.table("a"), Service(shop)
    service.tick()
    names = ("cpu_seconds", "requests", "read_bytes", "written_bytes", "files_removed", "amplification_removed")
    counters = [(f"icewright_table_{name}_total", "shop.a") for name in names]
    counters += [("icewright_runs_total", "maintained", "shop.a"), ("icewright_steps_total", "compact")]
    before = samples()
    litter(table)
    service.tick(), service.tick()
    after = samples()
    assert [(before[key], after[key] > 0) for key in counters] == [(0, True)] * len(counters)
    oldest = min(snapshot.timestamp_ms for snapshot in table.metadata.snapshots.values())
    seen, success, snapshot = (
        after[f"icewright_table_{name}_timestamp_seconds", "shop.a"]
        for name in ("last_seen", "last_success", "oldest_snapshot")
    )
    assert seen > success > snapshot == oldest / 1000


def test_expiry_gives_no_turn_to_a_table_in_which_nothing_can_ever_expire(shop):
    table = shop.table("a")
    table.append(bulk(0, 1))
    service = Service(shop, {"expire-snapshots": True, "max-snapshot-age": "2d", "settle-time": "7d"})
    assert (service.tick(turns=0), service.scheduler.work()) == ([], False)
    table.append(bulk(1, 1))
    assert (service.tick(), service.tick(), service.tick(3 * 86_400)) == ([], [], ["shop.a"])


def test_a_poll_while_a_run_is_being_stored_does_not_put_off_the_look(shop, monkeypatch):
    litter(shop.table("a"))
    service, finish = Service(shop), History.finish

    def slow_finish(*arguments):
        service.scheduler.watch()
        return finish(*arguments)

    monkeypatch.setattr(History, "finish", slow_finish)
    assert service.tick() == ["shop.a"]
    service.tick(0)
    assert service["shop.a"].report.condition.data_files == 1
