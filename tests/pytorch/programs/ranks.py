"""One rank under torchrun. `ranks.py BACKEND` checks DDP, and with NCCL its other calls."""

import copy
import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.testing import assert_close

BACKEND = sys.argv[1]
RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
DEVICE = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())


def check_gradients(wrap, whole=lambda gradient: gradient, norm=nn.BatchNorm1d):
    """Ranks that each have a part of a batch must get the gradients that the CPU gets from all of it."""
    torch.manual_seed(0)
    on_cpu = nn.Sequential(nn.Linear(4, 6), norm(6), nn.Tanh(), nn.Linear(6, 3))
    batch = torch.randn(RANKS, 5, 4)
    model = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(on_cpu)).to(DEVICE)
    wrapped = wrap(model)
    for _ in range(2):
        on_cpu(batch.flatten(0, 1)).square().mean().backward()
        wrapped(batch[RANK].to(DEVICE)).square().mean().backward()
    for ours, right in zip(model.parameters(), on_cpu.parameters(), strict=True):
        assert_close(whole(ours.grad), right.grad.to(DEVICE))
    assert_close(list(model.buffers()), list(on_cpu.buffers()), check_device=False)


def check_reductions():
    reductions = {"SUM": torch.sum, "PRODUCT": torch.prod, "MAX": torch.amax, "MIN": torch.amin, "AVG": torch.mean}
    torch.manual_seed(0)
    numbers = torch.randn(RANKS, 500, dtype=torch.float64) * torch.logspace(-8, 4.5, 500)
    numbers[:, 0] = torch.inf
    for dtype in (torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.int8):
        rows = (numbers if dtype.is_floating_point else torch.randint(-4, 5, (RANKS, 9))).to(dtype)
        for name, reduction in reductions.items():
            own = rows[RANK].to(DEVICE)
            dist.all_reduce(own, getattr(dist.ReduceOp, name))
            right = reduction(rows.double(), 0).to(dtype)
            assert_close(own.cpu(), right, msg=lambda text, case=(name, dtype): f"{case}: {text}")


def check_exchanges():
    table = torch.arange(RANKS * RANKS, device=DEVICE).reshape(RANKS, RANKS)
    last = RANKS - 1

    rows = torch.empty_like(table)
    dist.all_gather(list(rows), table[RANK])
    assert_close(rows, table)

    column = torch.empty_like(table[0])
    dist.all_to_all_single(column, table[RANK])
    assert_close(column, table[:, RANK])

    total = torch.empty_like(table[0, :1])
    dist.reduce_scatter(total, list(table[RANK].split(1)))
    assert total == table[:, RANK].sum()

    row = torch.empty_like(table[0])
    dist.scatter(row, list(table) if last == RANK else None, src=last)
    dist.gather(row, list(rows.zero_()) if last == RANK else None, dst=last)
    dist.reduce(row, dst=last)
    if last == RANK:
        assert_close((rows, row), (table, table.sum(0)))

    ring = [dist.P2POp(dist.irecv, row, (RANK - 1) % RANKS), dist.P2POp(dist.isend, table[RANK], (RANK + 1) % RANKS)]
    for request in dist.batch_isend_irecv(ring):
        request.wait()
    assert_close(row, table[RANK - 1])

    names = [None] * RANKS
    dist.all_gather_object(names, "x" * RANK)
    assert names == ["x" * rank for rank in range(RANKS)]

    ends = dist.new_group([0, last])
    if RANK in (0, last):
        dist.all_reduce(row.fill_(RANK + 1), group=ends)
        assert row[0] == RANKS + 1


torch.cuda.set_device(DEVICE)
dist.init_process_group(BACKEND, device_id=DEVICE if BACKEND == "nccl" else None)
check_gradients(lambda model: nn.parallel.DistributedDataParallel(model, device_ids=[DEVICE]))
if BACKEND == "nccl":
    check_gradients(fully_shard, lambda gradient: gradient.full_tensor(), nn.LayerNorm)
    check_reductions()
    check_exchanges()
dist.barrier()
dist.destroy_process_group()
os.write(1, b"right\n")
