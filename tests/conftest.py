import pytest
from hypothesis import HealthCheck, settings

from support import Project

collect_ignore = ["hardware", "pytorch"]  # they need a real GPU or PyTorch, and run only when they are named

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
