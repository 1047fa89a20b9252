"""Decides what a series follows: nothing, chance, a declared axis, a property of the mask, or a GPU."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from gpu_matrix.hosts.model import Host, form_of
from gpu_matrix.judge.dependence.series import (
    GPU,
    ISOLATION,
    MASK_FEATURES,
    MASK_ORDER,
    Feature,
    Series,
    differences,
    features_of,
    value_of,
)
from gpu_matrix.judge.ledger.model import Column
from gpu_matrix.vocabulary.terms import Kind, Uuid


@dataclass(frozen=True)
class Diagnosis:
    """A kind of finding, and the feature that the series follows if one is known."""

    kind: Kind
    feature: Feature | None = None
    clear: bool = True
    """The one feature accounts for every reading."""
    bad_gpus: tuple[Uuid, ...] = ()
    sentence: str | None = None
    """What more the evidence says, if explanation.py finds anything."""
    fix: str | None = None

    @property
    def axis(self) -> str | None:
        return self.feature.name if self.feature else None

    def explained(self, sentence: str | None = None, fix: str | None = None) -> "Diagnosis":
        return replace(self, sentence=sentence, fix=fix)


def following(feature: Feature, *, clear: bool) -> Diagnosis:
    """Returns the diagnosis of a series that follows a feature."""
    return Diagnosis("axis-dependent" if feature.source == "axis" else "mask-dependent", feature, clear)


def decides(series: Series, key: Callable[[Column], Hashable]) -> bool:
    """Returns whether cells with the same key always have the same reading."""
    values: dict[Hashable, set[str | None]] = defaultdict(set)
    for column, value in series.readings.items():
        values[key(column)].add(None if value in series.normal else value)
    return all(len(each) == 1 for each in values.values())


def _feature_decides(host: Host, series: Series, feature: Feature) -> bool:
    return decides(series, lambda column: value_of(feature, host, column.cell))


def follows_a_feature(host: Host, series: Series) -> bool:
    """Returns whether some feature accounts for every reading, which chance rarely brings about."""
    return any(_feature_decides(host, series, feature) for feature in features_of(series.example.cell))


def _shown_by_one_change(host: Host, series: Series) -> set[Feature]:
    """Returns what has been seen to change the reading when nothing else changed."""
    example = series.example
    odd_value = series.readings[example]
    changes = [
        differences(host, example.cell, column.cell) for column, value in series.readings.items() if value != odd_value
    ]
    return {feature for changed in changes if len(changed) == 1 for feature in changed}


def _bad_gpus(series: Series) -> tuple[Uuid, ...]:
    """Returns GPUs whose use, at all or as device 0, goes with every odd reading and with no normal one."""
    odd = [column.cell for column in series.odd]
    usual = [column.cell for column in series.usual if not column.cell.bare]
    shared_forms = {form_of(cell.mask) for cell in odd} & {form_of(cell.mask) for cell in usual}
    for used in (slice(None), slice(1)):
        good = {uuid for cell in usual for uuid in cell.gpus[used]}
        suspects = [set(cell.gpus[used]) - good for cell in odd]
        bad = {uuid for gpus in suspects if len(gpus) == 1 for uuid in gpus}
        # When most GPUs fail, the few that work are more likely the ones that the code assumes.
        is_minority = len(bad) < len(good) or (len(bad) == len(good) and len(shared_forms) > 1)
        if is_minority and all(gpus & bad for gpus in suspects):
            return tuple(sorted(bad))
    return ()


def diagnose(host: Host, series: Series) -> Diagnosis:
    """Returns the simplest account of a series' readings."""
    if not decides(series, lambda column: column.conditions):
        return Diagnosis("flaky")
    if not series.usual and len(set(series.readings.values())) == 1:
        return Diagnosis("mask-dependent", clear=False) if series.untested else Diagnosis("always-fails")

    features = features_of(series.example.cell)
    deciding = [feature for feature in features if _feature_decides(host, series, feature)]
    shown = _shown_by_one_change(host, series)
    # An isolated cell has a count of its own, which would otherwise seem to decide.
    if ISOLATION in shown and all(column.cell.isolated for column in series.odd):
        return following(ISOLATION, clear=ISOLATION in deciding)
    if proven := [feature for feature in deciding if feature in shown]:
        return following(proven[0], clear=True)
    if host.gpus_are_distinct and (bad := _bad_gpus(series)):
        return Diagnosis("gpu-dependent", clear=False, bad_gpus=bad)

    axes = [feature for feature in features if feature.source == "axis"]
    by_preference = [*axes, GPU, MASK_ORDER, *MASK_FEATURES]
    if partly := [feature for feature in by_preference if feature in shown]:
        return following(partly[0], clear=False)
    if len(deciding) == 1:
        return following(deciding[0], clear=False)
    return Diagnosis("mask-dependent", clear=False)


def nearest_usual(host: Host, series: Series) -> Column | None:
    """Returns the cell with a normal reading that is most like an odd one, and planned if there is any."""
    cell = series.example.cell
    candidates = [column for column in series.usual if column.cell.purpose != "repeat"] or series.usual
    return min(
        candidates, key=lambda column: (not column.is_planned, len(differences(host, cell, column.cell))), default=None
    )
