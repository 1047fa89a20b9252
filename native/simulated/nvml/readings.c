#include "readings.h"

#include <time.h>

/* Made up, and near an H100's when idle. A GPU that is fully busy stays within its limits. */
enum { IDLE_CELSIUS = 30, BUSY_CELSIUS = 80, IDLE_MILLIWATTS = 70000, BUSY_MILLIWATTS = 670000 };

enum { BAR1_MIB = 131072, PERCENT = 100, MICROSECONDS = 1000000, NANOSECONDS_IN_MICROSECOND = 1000 };

static unsigned by_load(const Gpu *gpu, unsigned idle, unsigned busy) {
    return idle + (busy - idle) * gpu->busy_percent / PERCENT;
}

static unsigned long long microseconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (unsigned long long)now.tv_sec * MICROSECONDS + (unsigned long long)now.tv_nsec / NANOSECONDS_IN_MICROSECOND;
}

unsigned long long microseconds_now(void) { return microseconds_on(CLOCK_REALTIME); }

unsigned celsius(const Gpu *gpu) { return by_load(gpu, IDLE_CELSIUS, BUSY_CELSIUS); }

unsigned milliwatts(const Gpu *gpu) { return by_load(gpu, IDLE_MILLIWATTS, BUSY_MILLIWATTS); }

/* The GPU has drawn that power since the machine started. */
unsigned long long millijoules(const Gpu *gpu) {
    double seconds = (double)microseconds_on(CLOCK_MONOTONIC) / MICROSECONDS;
    return (unsigned long long)(seconds * milliwatts(gpu));
}

nvmlUtilization_t utilisation(const Gpu *gpu) {
    return (nvmlUtilization_t){.gpu = gpu->busy_percent, .memory = gpu->busy_percent / 2};
}

nvmlMemory_t memory(const Gpu *gpu) {
    unsigned long long total = gpu->memory_mib * MIB;
    unsigned long long used = mib_in_use(gpu, 0) * MIB;
    return (nvmlMemory_t){.total = total, .free = total - used, .used = used};
}

/* The driver reserves none, so all that the profile gives can be used. */
nvmlMemory_v2_t memory_v2(const Gpu *gpu, unsigned version) {
    nvmlMemory_t first = memory(gpu);
    return (nvmlMemory_v2_t){.version = version, .total = first.total, .free = first.free, .used = first.used};
}

/* An H100 maps about as much as is in use (measured). */
nvmlBAR1Memory_t bar1_memory(const Gpu *gpu) {
    unsigned long long total = BAR1_MIB * MIB;
    unsigned long long used = memory(gpu).used;
    if (used > total) used = total;
    return (nvmlBAR1Memory_t){.bar1Total = total, .bar1Free = total - used, .bar1Used = used};
}

nvmlReturn_t find_processes(const Gpu *gpu, ContextKind kind, ProcessList *list) {
    REQUIRE(add_listed_processes(list, position_of(gpu), kind), NVML_ERROR_MEMORY);
    return NVML_SUCCESS;
}
