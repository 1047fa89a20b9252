"""The one table of the kinds of finding."""

from dataclasses import dataclass
from typing import Literal

from gpu_matrix.vocabulary.terms import MASK, Kind, Work


@dataclass(frozen=True)
class KindFacts:
    """Where a kind of finding comes from, and what it takes to show one."""

    evidence: Literal["placement", "outcome", "no-mask"]
    """Where a use landed, what an outcome follows, or an outcome that no mask causes."""
    shown_by: Literal["hidden-gpu", "several-gpus", "software-device", "any-cell"] = "any-cell"
    follows_a_rule: bool = False
    """The code takes some entry of an API's list, and a rule may say which."""
    work: Work | None = None
    """For a kind that shows in where a context or a read of that sort lands."""
    fix: str | None = None
    """For a kind whose fix is always the same."""


KINDS: dict[Kind, KindFacts] = {
    "graphics-on-hidden-gpu": KindFacts("placement", "hidden-gpu", follows_a_rule=True, work="graphics"),
    "graphics-cuda-split": KindFacts("placement", "several-gpus", follows_a_rule=True, work="graphics"),
    "graphics-on-software": KindFacts("placement", "software-device", follows_a_rule=True, work="graphics"),
    "cuda-on-hidden-gpu": KindFacts("placement", "hidden-gpu", follows_a_rule=True, work="cuda"),
    "nvml-on-hidden-gpu": KindFacts("placement", "hidden-gpu", follows_a_rule=True, work="nvml"),
    "mask-set-too-late": KindFacts(
        "placement", "several-gpus", fix=f"Set {MASK} before the first CUDA call, or start a new process."
    ),
    "wrong-current-device": KindFacts("placement", "several-gpus"),
    "ordinal-ignored": KindFacts("placement", "several-gpus"),
    "stray-cuda-context": KindFacts(
        "placement", "several-gpus", fix="Select the device before the first CUDA call, in every thread that makes one."
    ),
    "mask-dependent": KindFacts("outcome"),
    "axis-dependent": KindFacts("outcome"),
    "gpu-dependent": KindFacts("outcome"),
    "always-fails": KindFacts("no-mask"),
    "flaky": KindFacts("no-mask"),
}
RANKS = {kind: rank for rank, kind in enumerate(KINDS)}
"""A cause that shows as several kinds takes the one that comes first."""
