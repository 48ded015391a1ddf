"""Remembers measurements that are slow to repeat: of models, and of the attention that a cache draws."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from preheat.store.calibration import Calibration, OverviewProbe
from preheat.store.catalogue.database import Catalogue
from preheat.store.catalogue.schema import seal_of

_Sample = tuple[int, int, float]
T = TypeVar("T")


@dataclass(frozen=True)
class Baseline:
    """For each sentence of a cache: its range of tokens, and the attention that neutral questions pay to it."""

    sentences: list[tuple[int, int]]
    shares: list[float]


class Measurements:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def digest(self, path: str, stamp: str) -> str | None:
        sql = "SELECT digest FROM digests WHERE path = ? AND stamp = ?"
        rows = self._catalogue.query(sql, os.fsencode(path), stamp)
        return str(rows[0][0]) if rows else None

    def remember_digest(self, path: str, stamp: str, digest: str) -> None:
        row = (os.fsencode(path), stamp, digest)
        self._catalogue.derive(lambda database: database.execute("REPLACE INTO digests VALUES (?, ?, ?)", row))

    def speed_samples(self, setup: str) -> list[_Sample]:
        rows = self._catalogue.query("SELECT samples FROM speeds WHERE setup = ?", setup)
        try:
            return msgspec.json.decode(rows[0][0], type=list[_Sample]) if rows else []
        except (ValueError, TypeError):
            return []

    def save_speed_samples(self, setup: str, samples: Sequence[_Sample]) -> None:
        row = (setup, msgspec.json.encode(samples))
        self._catalogue.derive(lambda database: database.execute("REPLACE INTO speeds VALUES (?, ?)", row))

    def answers_one_by_one(self, cache: str) -> bool:
        """Whether the cache's model was found unable to batch questions over a shared cache."""
        sql = "SELECT 1 FROM sharing JOIN files USING (lineage) WHERE id = ? AND NOT can_share"
        return bool(self._catalogue.query(sql, cache))

    def remember_sharing(self, lineage: str, can_share: bool) -> None:
        row = (lineage, can_share)
        self._catalogue.derive(lambda database: database.execute("REPLACE INTO sharing VALUES (?, ?)", row))

    def calibration(self, model: str) -> Calibration | None:
        return self._sealed(Calibration, "SELECT body, seal FROM calibrations WHERE model = ?", model)

    def remember_calibration(self, model: str, calibration: Calibration | OverviewProbe) -> None:
        row = (model, body := msgspec.json.encode(calibration), seal_of(body))
        self._catalogue.derive(lambda database: database.execute("REPLACE INTO calibrations VALUES (?, ?, ?)", row))

    def overview_probe(self, key: str) -> OverviewProbe | None:
        return self._sealed(OverviewProbe, "SELECT body, seal FROM calibrations WHERE model = ?", key)

    def baseline(self, cache: str, stamp: str) -> Baseline | None:
        return self._sealed(Baseline, "SELECT body, seal FROM baselines WHERE id = ? AND stamp = ?", cache, stamp)

    def remember_baseline(self, cache: str, stamp: str, baseline: Baseline) -> None:
        """Nothing is kept for a cache that has been erased meanwhile."""
        sql = "REPLACE INTO baselines SELECT id, ?, ?, ? FROM files WHERE id = ?"
        row = (stamp, body := msgspec.json.encode(baseline), seal_of(body), cache)
        self._catalogue.derive(lambda database: database.execute(sql, row))

    def _sealed(self, kind: type[T], sql: str, *keys: str) -> T | None:
        """A damaged row would give wrong evidence, so it counts as missing."""
        bodies = [body for body, seal in self._catalogue.query(sql, *keys) if seal and seal == seal_of(body)]
        return msgspec.json.decode(bodies[0], type=kind) if bodies else None
