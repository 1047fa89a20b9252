#include "containers.h"

#include "text.h"

/* These run something only when they are given one of the verbs. */
static const char *const tools_with_verbs[] = {
    "apptainer",      "crictl",     "crun",          "ctr",  "distrobox", "docker",        "docker-compose",
    "enroot",         "incus",      "kubectl",       "lxc",  "nerdctl",   "nvidia-docker", "podman",
    "podman-compose", "podman-hpc", "podman-remote", "runc", "sarus",     "singularity",   "toolbox",
    "udocker",        NULL,
};
static const char *const verbs[] = {
    "batch", "enter", "exec", "launch", "play", "restart", "run", "shell", "start", "test", "up", NULL,
};
/* A verb follows each, as in `docker compose up`. */
static const char *const groups[] = {"compose", "container", "instance", "kube", "oci", "pod", "task", "tasks", NULL};

/* These do nothing else. */
static const char *const launchers[] = {
    "ch-run", "lxc-attach", "lxc-execute", "run-singularity", "shifter", "systemd-nspawn", NULL,
};

static bool is_question(const char *argument) {
    static const char *const questions[] = {"--help", "--version", NULL};
    return argument && equals_any(argument, questions);
}

/* Which options take a value is not known, so an unknown word after one is taken for its value. */
static bool has_verb(char *const *arguments) {
    bool may_be_value = false;
    for (; *arguments; arguments++) {
        const char *argument = *arguments;
        if (is_question(argument)) return false;
        if (equals_any(argument, verbs)) return !is_question(arguments[1]);
        bool is_option = starts_with(argument, "-");
        if (!is_option && !may_be_value && !equals_any(argument, groups)) return false;
        may_be_value = is_option && !contains(argument, "=");
    }
    return false;
}

bool is_container_tool(const char *name) { return equals_any(name, tools_with_verbs) || equals_any(name, launchers); }

bool runs_in_container(const char *name, char *const *command) {
    if (!command || !command[0] || !command[1]) return false;
    return equals_any(name, launchers) ? !is_question(command[1]) : has_verb(command + 1);
}
