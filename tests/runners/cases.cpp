// GoogleTest's cases for test_googletest.py, which chooses among them with a filter.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

static const char *const mask_at_start = getenv("READ_EARLY") ? getenv("CUDA_VISIBLE_DEVICES") : nullptr;

static bool has_uuid_mask() {
    const char *mask = getenv("CUDA_VISIBLE_DEVICES");
    return mask && *mask == 'G';
}

static void read_gpu(unsigned index) {
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    void *device;
    unsigned long long memory[3];
    ((int (*)())dlsym(nvml, "nvmlInit_v2"))();
    ((int (*)(unsigned, void **))dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2"))(index, &device);
    ((int (*)(void *, void *))dlsym(nvml, "nvmlDeviceGetMemoryInfo"))(device, memory);
}

static void note(const char *text) { std::ofstream("ran", std::ios::app) << text << "\n"; }

TEST(Plain, Passes) { note("Plain.Passes"); }
TEST(Plain, ReadsTheMask) { note(has_uuid_mask() ? "by UUID" : "not by UUID"); }
TEST(Plain, Skips) { GTEST_SKIP() << "no need"; }
TEST(Plain, DISABLED_Fails) { FAIL(); }
TEST(PlainDeathTest, Dies) { EXPECT_DEATH(abort(), ""); }
TEST(PlainDeathTest, DiesInANewProgram) {
    testing::FLAGS_gtest_death_test_style = "threadsafe";
    EXPECT_DEATH(abort(), "");
}

TEST(Mixed, Skips) { GTEST_SKIP(); }
TEST(Mixed, Fails) { EXPECT_EQ(2 + 2, 5) << "100% & more"; }
TEST(Mixed, ParsesTheMask) { EXPECT_FALSE(has_uuid_mask()); }

TEST(Crash, Always) { raise(SIGSEGV); }
TEST(Hang, Always) { pause(); }
TEST(Later, ReadsGpuZero) { read_gpu(0); }
TEST(Later, ReadsItAgain) { read_gpu(0); }

static bool is_prepared;
TEST(Ordered, Prepares) { is_prepared = true; }
TEST(Ordered, NeedsThat) { EXPECT_TRUE(is_prepared) << has_uuid_mask(); }

TEST(Early, UsesTheMask) { EXPECT_FALSE(mask_at_start && isdigit(*mask_at_start)); }

struct Shared : testing::Test {
    static void SetUpTestSuite() { read_gpu(0); }
};
TEST_F(Shared, One) {}
TEST_F(Shared, Two) {}

struct Unready : testing::Test {
    static void SetUpTestSuite() { FAIL() << "no licence"; }
};
TEST_F(Unready, One) {}

struct Untidy : testing::Test {
    static void TearDownTestSuite() { FAIL() << "left open"; }
};
TEST_F(Untidy, One) {}

struct World : testing::Environment {
    void TearDown() override { EXPECT_FALSE(getenv("LEAK")) << "leaked"; }
};
static auto *const world = testing::AddGlobalTestEnvironment(new World);

struct Sized : testing::TestWithParam<int> {};
TEST_P(Sized, Runs) { note("Sized"); }
INSTANTIATE_TEST_SUITE_P(Some, Sized, testing::Values(1, 2));
