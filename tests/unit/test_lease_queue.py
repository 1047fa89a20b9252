"""Each Leases object stands for a run, since locks on separate descriptors keep even one process out."""

import os

import pytest

from gpu_matrix.hosts import lease_queue
from gpu_matrix.hosts.lease import INHERITED, Leases


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GPU_MATRIX_LEASE_DIR", str(tmp_path))
    monkeypatch.delenv(INHERITED, raising=False)
    return tmp_path


@pytest.fixture
def holder():
    """A run that holds GPU a."""
    leases = Leases()
    assert leases.take("a") is None
    return leases


@pytest.fixture
def wide(holder):
    """A run that waits for GPUs a and b."""
    leases = Leases()
    assert leases.take("ab") == "a"
    return leases


def test_narrow_cells_cannot_starve_a_wide_one(holder, wide, folder):
    late = Leases()
    assert late.take("b") == "b"
    assert late.take("c") is None
    assert holder.take("a") == "a"  # not even to share the lease that it has
    holder.give_back("a")
    assert holder.take("a") == "a"
    assert wide.take("ab") is None
    wide.give_back("ab")
    assert late.take("b") is None
    assert holder.take("a") is None
    assert sorted(os.listdir(folder)) == ["a", "b", "c"]


def test_waiters_are_served_in_the_order_that_they_came_whoever_asks_first(holder):
    waiting = [Leases() for _ in range(4)]
    for leases in waiting:
        leases.take("a")
    while waiting:
        holder.give_back("a")
        assert [leases for leases in reversed(waiting) if leases.take("a") is None] == waiting[:1]
        holder = waiting.pop(0)


def test_a_suspended_waiter_is_passed_over(wide, monkeypatch):
    monkeypatch.setattr(lease_queue, "SILENCE_SECONDS", -1)
    assert Leases().take("b") is None


def test_a_dead_waiters_ticket_is_cleared_away(folder):
    ticket = folder / f"{lease_queue.PREFIX}0"
    ticket.write_text("a")
    assert Leases().take("a") is None
    assert not ticket.exists()


def test_a_run_inside_a_holder_does_not_queue_behind_those_who_wait_for_it(wide, monkeypatch):
    monkeypatch.setenv(INHERITED, "a")
    assert Leases().take("ab") is None
