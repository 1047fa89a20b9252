/* A Vulkan driver that is Mesa's LAVAPIPE under the UUID_BYTES that it is compiled with. */
#include <dlfcn.h>
#include <string.h>

enum { VK_ID_PROPERTIES = 1000071004 };

struct chain {
    int type;
    struct chain *next;
    unsigned char uuid[16];
};

static void (*real_properties)(void *gpu, struct chain *);

static void *lavapipe(const char *name) { return dlsym(dlopen(LAVAPIPE, RTLD_LAZY), name); }

static void properties(void *gpu, struct chain *link) {
    real_properties(gpu, link);
    for (; link; link = link->next)
        if (link->type == VK_ID_PROPERTIES) memcpy(link->uuid, (unsigned char[]){UUID_BYTES}, sizeof link->uuid);
}

int vk_icdNegotiateLoaderICDInterfaceVersion(unsigned *version) {
    return ((int (*)(unsigned *))lavapipe(__func__))(version);
}

void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    void *real = ((void *(*)(void *, const char *))lavapipe(__func__))(instance, name);
    return real && strstr(name, "vkGetPhysicalDeviceProperties2") ? (real_properties = real, properties) : real;
}
