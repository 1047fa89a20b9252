import heapq
import itertools
from collections import Counter, namedtuple

from hypothesis import given
from hypothesis import strategies as st

from gpu_matrix.run.queue import Demand, Queue

Job = namedtuple("Job", "cell demand seconds")
demands = st.builds(
    Demand, st.frozensets(st.sampled_from("abcd")), st.integers(1, 3), st.sampled_from(["", "shipped"]), st.booleans()
)


def simulate(jobs):
    """Yields the time and the running jobs whenever a job starts."""
    queue = Queue(jobs)
    by_cell = {job.cell: job for job in jobs}
    running = []
    now = 0
    tie = itertools.count()
    while queue.lines or running:
        while ready := queue.ready([job.demand for *_, job in running]):
            job = by_cell[queue.pop(ready[0])]
            heapq.heappush(running, (now + job.seconds, next(tie), job))
            yield now, job, [each for *_, each in running]
        now, *_ = heapq.heappop(running)


@given(st.lists(st.builds(Job, st.uuids(), demands, st.integers(1, 5)), max_size=30))
def test_every_job_starts_once_and_no_gpu_is_overbooked(jobs):
    steps = list(simulate(jobs))
    assert Counter(job for _, job, _ in steps) == Counter(jobs)
    for *_, running in steps:
        rooms = Counter(job.demand.room for job in running)
        assert all(rooms[job.demand.room] == 1 for job in running if job.demand.is_alone)
        assert all(sum(1 / job.demand.share for job in running if gpu in job.demand.gpus) < 1.001 for gpu in "abcd")


def test_a_cell_that_needs_every_gpu_does_not_starve():
    narrow = [Job(n, Demand(frozenset("abcd"[n % 4])), 1 + n % 3) for n in range(40)]
    now, job, _ = next(simulate([*narrow, Job("wide", Demand(frozenset("abcd")), 1)]))
    assert now == 0
    assert job.cell == "wide"


def test_the_longest_cell_of_a_gpu_goes_first():
    jobs = [Job(seconds, Demand(frozenset("a")), seconds) for seconds in (1, 9, 3)]
    assert [job.cell for _, job, _ in simulate(jobs)] == [9, 3, 1]
