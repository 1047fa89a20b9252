/* The way to the driver. As NVIDIA's runtime does, it loads whichever libcuda the process would find. */
#include <dlfcn.h>
#include <pthread.h>

#include "abi/cuda_runtime.h"
#include "runtime.h"

static void *driver;

static void load(void) { driver = dlopen("libcuda.so.1", RTLD_NOW); }

void *driver_function(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return driver ? dlsym(driver, name) : NULL;
}

EXPORT CUresult cudaDriverGetVersion(int *version) {
    CUresult (*get_version)(int *) = driver_function("cuDriverGetVersion");
    return noted(get_version ? get_version(version) : CUDA_ERROR_NOT_FOUND);
}

/* A runtime starts on any driver of its own major version, and on none before that. A start that failed can be tried
 * again. */
static CUresult start(void) {
    static bool has_started;
    if (__atomic_load_n(&has_started, __ATOMIC_ACQUIRE)) return CUDA_SUCCESS;
    CUresult (*init)(unsigned) = driver_function("cuInit");
    int version = 0;
    cudaDriverGetVersion(&version);
    REQUIRE(init && version >= RUNTIME_VERSION, (CUresult)cudaErrorInsufficientDriver);
    TRY(init(0));
    __atomic_store_n(&has_started, true, __ATOMIC_RELEASE);
    return CUDA_SUCCESS;
}

CUresult call_driver(const char *name, void **kept, Word a, Word b, Word c, Word d, Word e, Word f) {
    TRY(noted(start()));
    CUresult (*function)(Word, Word, Word, Word, Word, Word) = __atomic_load_n(kept, __ATOMIC_RELAXED);
    if (!function) {
        function = driver_function(name);
        __atomic_store_n(kept, function, __ATOMIC_RELAXED);
    }
    return noted(function ? function(a, b, c, d, e, f) : CUDA_ERROR_NOT_FOUND);
}

EXPORT CUresult cudaRuntimeGetVersion(int *version) {
    REQUIRE(version, noted(CUDA_ERROR_INVALID_VALUE));
    *version = RUNTIME_VERSION;
    return CUDA_SUCCESS;
}

EXPORT CUresult cudaGetDriverEntryPointByVersion(const char *name, void **function, int version, uint64_t flags,
                                                 int *status) {
    return DRIVER(cuGetProcAddress_v2, name, function, version, flags, status);
}

EXPORT CUresult cudaGetDriverEntryPoint(const char *name, void **function, uint64_t flags, int *status) {
    return DRIVER(cuGetProcAddress_v2, name, function, RUNTIME_VERSION, flags, status);
}
