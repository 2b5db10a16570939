"""The scheduler's loop, and what the routes may ask of it. The loop itself never waits for anything outside."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from copy import copy
from functools import partial

from icewright.catalogs.base import Catalog
from icewright.errors import InvalidRequestError, explained, unknown_name
from icewright.maintenance.maintain.runner import MaintenanceRunner
from icewright.runtime.threads import start_thread
from icewright.service import logs
from icewright.service.discovery import Discovery, selection_of
from icewright.service.history import History, SharedTable
from icewright.service.lanes import Lanes
from icewright.service.metrics import Metrics, Vitals
from icewright.service.registry import Registry
from icewright.service.replica import Replica
from icewright.service.settings import ServiceSettings
from icewright.service.status import HEALTHS, TableStatus, UnknownTableError
from icewright.service.totals import Totals
from icewright.service.turns import Turn, Turns
from icewright.service.watcher import Watcher
from icewright.times import format_duration
from icewright.units import pluralize

_LONGEST_SLEEP_SECONDS = 0.5
_COLLECT_SECONDS, _IDLE_COLLECT_SECONDS = 60, 600
"""A run leaves its manifests in cycles, which under the command's threshold for the collector would pile up."""
_ANSWER_MS = 5_000
"""A catalog that takes longer for one table counts as silent."""
_HANGING_SECONDS_AT_THE_END = 15


class Scheduler:
    def __init__(
        self, settings: ServiceSettings, runner: MaintenanceRunner, history: History, catalog: Catalog | None = None
    ) -> None:
        self.now_ms, self.stop = runner.environment.now_ms, threading.Event()
        self._history, self._registry = history, Registry(settings, runner)
        self.metrics = Metrics(self.tables, self._vitals)
        self._replica = Replica(self._registry, history)
        self._discovery = Discovery(self._registry, self._replica.welcome)
        self._watcher = Watcher(self._registry, self._replica, self._discovery.hurry)
        self._turns = Turns(self._registry, self._replica, self.metrics.count)
        self._syncing = Lanes("state", count=1, most=1, patience=0)
        self._sync_at_ms: int | None = 0
        self._lanes = [self._syncing, self._discovery.lanes, *self._watcher.lanes]
        self._reload_error: str | None = None
        self._has_worked = False
        self._discovery.select(selection_of(settings, runner.environment, catalog))

    @property
    def settings(self) -> ServiceSettings:
        return self._registry.settings

    def tables(self) -> list[TableStatus]:
        """Copies, the most urgent first."""
        with self._registry.lock:
            now = self.now_ms()
            copies = [self._copy(table, now) for table in self._registry.tables.values()]
        return sorted(copies, key=lambda table: (HEALTHS.index(table.health), -table.urgency, table.name))

    def table(self, name: str) -> TableStatus | None:
        with self._registry.lock:
            table = self._registry.tables.get(name)
            return table and self._copy(table, self.now_ms())

    def totals(self) -> Totals:
        return sum((table.totals for table in self._registry.tables.values() if table.totals.runs), Totals())

    def warnings(self) -> list[str]:
        with self._registry.lock:
            now = self.now_ms()
            silent = [table for table in self._registry.tables.values() if self._is_silent(table, now)]
            found = [*self._discovery.warnings(now), *self._turns.warnings()]
        if silent:
            waited = format_duration((now - min(each.last_seen_ms or each.asked_ms or now for each in silent)) / 1000)
            which = silent[0].name if len(silent) == 1 else pluralize(len(silent), "table")
            found.insert(0, f"The catalog or the storage is not answering for {which}, last seen up to {waited} ago.")
        if trouble := self._replica.trouble:
            found.append(
                f"{trouble.removesuffix('.')}. Maintenance goes on, but replicas may repeat each other's work."
            )
        if self._reload_error:
            found.append(f"The new configuration was refused, and the old one stays. {self._reload_error}")
        return found

    def why_not_ready(self) -> str | None:
        if self.stop.is_set():
            return "The service is stopping"
        if not self._discovery.has_listed:
            return "The catalog has not been listed yet"
        return "The state database cannot be used" if self._replica.trouble else None

    def pause(self, name: str) -> TableStatus:
        return self._control(name, "paused", lambda history: history.set_paused(name, is_paused=True))

    def resume(self, name: str) -> TableStatus:
        return self._control(name, "resumed", lambda history: history.set_paused(name, is_paused=False))

    def run_now(self, name: str) -> TableStatus:
        if not self._known(name).is_enabled:
            raise InvalidRequestError(f"The policy turns maintenance off for {name}. Set enabled = true first.")
        if (table := self._control(name, "run_requested", lambda history: history.request_run(name))).is_paused:
            raise InvalidRequestError(f"{name} is paused. Resume it first.")
        return table

    def reload(self, read: Callable[[], ServiceSettings]) -> None:
        """Turns that are under way end by the old settings."""
        registry, runner = self._registry, self._registry.runner
        try:
            (settings := read()).require_reloadable(registry.settings)
            is_same_catalog = settings.catalog == registry.settings.catalog
            opened = self._discovery.selection.catalog if is_same_catalog else None
            selection = selection_of(settings, runner.environment, opened)
        except Exception as error:
            self._reload_error = runner.failure(error).message
            logs.event("reload_refused", f"The old configuration stays. {self._reload_error}", logging.ERROR)
            return
        with registry.lock:
            registry.settings, self._history.max_age_ms, self._reload_error = settings, settings.history_age, None
            self._discovery.select(selection, is_same_catalog=is_same_catalog)
            for table in registry.tables.values():
                table.outcome, table.check_at_ms = table.outcome.without_pauses(), 0
                table.look_again()
        logs.event("reloaded", "The configuration was reloaded")

    def keep_going(self) -> None:
        collected = time.monotonic()
        while not self.stop.is_set():
            if time.monotonic() - collected > (_COLLECT_SECONDS if self._has_worked else _IDLE_COLLECT_SECONDS):
                self._has_worked = False
                gc.collect()
                collected = time.monotonic()
            try:
                self._schedule()
                for lanes in self._lanes:
                    lanes.fill()
                self._start_turns()
            except RuntimeError as error:  # There may be threads again once some have ended.
                if not explained(error):
                    raise
                logs.event("no_threads", str(explained(error)), logging.ERROR)
            self.stop.wait(min(self.settings.poll_interval / 1000, _LONGEST_SLEEP_SECONDS))

    def watch(self) -> None:
        """The listings, polls and looks of one round of `keep_going`, on this thread."""
        for lanes in self._lanes:
            self._schedule()
            lanes.run_here()

    def work(self) -> bool:
        """Gives one table its turn, on this thread. False if none is ready."""
        if turn := self._turns.take():
            self._turns.run(turn)
        return turn is not None

    def end_turns(self) -> None:
        """Waits until they have deleted their unfinished files, unless they hang."""
        with self._registry.lock:
            self.stop.set()
            turns = list(self._turns.running)
        for turn in turns:
            turn.stop.set()
        while any(t in self._turns.running and t.meter.idle_seconds() < _HANGING_SECONDS_AT_THE_END for t in turns):
            time.sleep(0.02)

    def _schedule(self) -> None:
        with self._registry.lock:
            now = self.now_ms()
            if self._sync_at_ms is not None and now >= self._sync_at_ms:
                self._sync_at_ms = None
                self._syncing.add(partial(self._sync, self._turns.leased(now)))
            self._discovery.schedule(now)
            self._watcher.schedule(now)
            self._turns.stop_unwanted()

    def _sync(self, leased: list[str]) -> None:
        try:
            self._replica.sync(leased)
        finally:
            self._sync_at_ms = self.now_ms() + self._registry.quickest_ms

    def _start_turns(self) -> None:
        with self._registry.lock:
            while not self.stop.is_set() and (turn := self._turns.take()):
                try:
                    start_thread("turn", partial(self._have_turn, turn))
                except RuntimeError:
                    self._turns.give_back(turn)
                    raise

    def _have_turn(self, turn: Turn) -> None:
        self._turns.run(turn)
        self._has_worked = True
        self._start_turns()

    def _known(self, name: str) -> TableStatus:
        if (table := self._registry.tables.get(name)) is None:
            raise UnknownTableError(*unknown_name("table", name, self._registry.tables).args)
        return table

    def _control(self, name: str, event: str, write: Callable[[History], SharedTable]) -> TableStatus:
        self._replica.change(table := self._known(name), write)
        logs.event(event, event.replace("_", " ").capitalize(), table=name)
        with self._registry.lock:
            self._turns.stop_unwanted()
            return self._copy(table, self.now_ms())

    def _copy(self, table: TableStatus, now_ms: int) -> TableStatus:
        twin = copy(table)
        twin.is_silent = self._is_silent(table, now_ms)
        return twin

    def _is_silent(self, table: TableStatus, now_ms: int) -> bool:
        if table.poll_error or not table.is_being_watched:
            return False
        if table.asked_ms is not None and now_ms - table.asked_ms > _ANSWER_MS:
            return True
        overdue_ms = 2 * (self.settings.poll_interval + _ANSWER_MS)
        return table.last_seen_ms is not None and now_ms - table.last_seen_ms > overdue_ms

    def _vitals(self) -> Vitals:
        with self._registry.lock:
            hanging = len(self._turns.hanging())
            return Vitals(
                runs_under_way=len(self._turns.running),
                runs_hanging=hanging,
                is_listed=self._discovery.has_listed and not self._discovery.error,
                is_state_usable=not self._replica.trouble,
                is_config_loaded=not self._reload_error,
                watch_requests=sum(lanes.requests for lanes in self._lanes),
            )
