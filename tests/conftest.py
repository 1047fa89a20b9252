import os
import shutil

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


@pytest.fixture
def browser():
    """A headless Chromium that can look up no host."""
    from selenium import webdriver

    driver = shutil.which("chromedriver")
    if not driver:
        pytest.skip("needs Chromium and its driver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or shutil.which("google-chrome")
    flags = "--headless --disable-gpu --disable-dev-shm-usage --disable-component-update --no-proxy-server"
    for flag in [*flags.split(), "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # it does not start as root otherwise
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield chromium
