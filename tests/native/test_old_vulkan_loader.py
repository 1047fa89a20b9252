"""A Vulkan 1.0 program on a loader that turns on no extension for itself, as Ubuntu 22.04's and older ones."""

import pytest

from gpu_matrix.config.profile import load_profile
from gpu_matrix.paths import built
from support import ROOT

SIMULATED = built("simulated") / "libvulkan_simulated.so"

# A driver that has Vulkan 1.0 and no extension.
BARE_DRIVER = """
    #include <string.h>
    #include "abi/vulkan.h"
    static int create(const VkInstanceCreateInfo *info) {
        return info->enabledExtensionCount ? VK_ERROR_EXTENSION_NOT_PRESENT : VK_SUCCESS;
    }
    static int list(void *instance, unsigned *count) { return *count = 1, VK_SUCCESS; }
    int vk_icdNegotiateLoaderICDInterfaceVersion(void) { return VK_SUCCESS; }
    static int succeed(void) { return VK_SUCCESS; }
    void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
        if (!strcmp(name, "vkCreateInstance")) return create;
        if (!strcmp(name, "vkEnumeratePhysicalDevices")) return list;
        return strcmp(name, "vkCreateDevice") ? NULL : succeed;
    }
"""
OUR_HEADERS = f"-I{ROOT / 'native' / 'shared'}"


@pytest.fixture(autouse=True)
def old_loader(this_system):
    this_system.program("old_vulkan_loader.c", "old_loader", OUR_HEADERS, "-ldl")


def test_the_witness_learns_the_uuid_from_a_driver_that_is_not_ours(watcher):
    [device] = watcher.run("./old_loader", "libvulkan_lvp.so").events("graphics")
    assert device["uuid"].startswith("GPU-")


def test_a_device_on_a_hidden_gpu_is_seen_as_that_gpus(watcher):
    seen = watcher.run("./old_loader", SIMULATED)
    assert seen.gpus("graphics") == [7]
    assert seen.events("graphics")[0]["vendor"] == "NVIDIA"


def test_a_driver_that_cannot_name_its_gpu_still_runs_and_is_a_gap(watcher, project):
    project.compile(BARE_DRIVER, "libbare.so", "-shared", "-fPIC", OUR_HEADERS)
    seen = watcher.run("./old_loader", "./libbare.so")
    assert seen.events("graphics") == []
    assert "does not say which GPU" in str(seen.events("blind"))


def test_the_decoys_find_the_real_gpu_without_the_witnesss_help(project):
    printed = project.call("exec", "--host", "decoy:pair", "--", "env", "-0", inside="simulated:single").out
    env = dict(entry.split("=", 1) for entry in printed.split("\0") if entry)
    done = project.shell("./old_loader", built("decoy") / "libvulkan_decoy.so", env=env | {"LD_AUDIT": ""})
    assert (done.code, done.out) == (0, f"{len(load_profile('pair').vulkan_list)}\n"), done.err


def test_confinement_lists_the_visible_gpu(watcher):
    seen = watcher.run("./old_loader", SIMULATED, built("libgpu_matrix_confine.so"))
    assert seen.output == "1\n"
    assert seen.gpus("graphics") == [5]
