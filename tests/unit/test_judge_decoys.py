"""What the judge makes of decoy hosts, those of earlier releases included."""

from dataclasses import replace

import pytest

from gpu_matrix.journal.results import StoredStart as Start
from gpu_matrix.journal.results import StoredUse as Use
from gpu_matrix.judge.verdict import judge
from models import make_host, play

REAL = "GPU-ffffffff-0000-0000-0000-000000000000"
NO_DEVICE = 100
DECOYS = replace(make_host(4), mode="decoy", real_uuid=REAL, beneath="real", decoys_compute=True)


def kinds(run):
    return [finding.kind for finding in judge(run).findings]


@pytest.mark.parametrize(("decoys_compute", "expected"), [(False, ["cuda-on-hidden-gpu"]), (True, [])])
def test_a_child_that_got_no_device_counts_only_where_decoys_did_not_compute(decoys_compute, expected):
    host = replace(DECOYS, decoys_compute=decoys_compute)
    run = play(host, lambda cell: {"starts": (Start(1, NO_DEVICE, "child", "0"),)}, masks=["2"])
    assert kinds(run) == expected


def test_a_mask_set_too_late_may_name_the_real_gpu_by_its_own_uuid():
    def computes_on_the_second_after_reversing_its_mask(cell):
        use = Use("cuda", 1, cell.gpus[-1], "python", f"{cell.gpus[-1]},{REAL}", ordinal=len(cell.gpus) - 1)
        return {"starts": (Start(1, 0, "python", cell.mask),), "uses": (use,)}

    assert kinds(play(DECOYS, computes_on_the_second_after_reversing_its_mask, masks=["2,1"])) == ["mask-set-too-late"]
