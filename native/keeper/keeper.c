/* The keeper runs one command and outlives everything that the command starts.
 *
 *   keeper STATUS_FD LEASE_FDS TMPDIR PRIVATE [NAME=VALUE]... -- COMMAND...
 *
 * It is a subreaper, so a process that leaves its group or session is still its descendant. It
 * ends them all when the command exits, when it is sent SIGALRM, or when nobody holds the other end
 * of STATUS_FD any more, which is how it learns that gpu-matrix was killed. It holds the lease
 * descriptors until the last of them is gone. It then saves the events that were
 * spilled, removes TMPDIR and writes "WAIT_STATUS ERRNO" to STATUS_FD. ERRNO says why the log or
 * the events could not be written, or is 0. If a PRIVATE folder is named, gpu-matrix has yet to read
 * it, so it is removed last, when nobody holds the other end of STATUS_FD.
 *
 * The loader's variables come as arguments, so that they act on the command and not on us.
 * Our stdout is the log file.
 *
 *   keeper --examine COMMAND...
 *
 * This runs nothing. It is for a job that has no keeper, and only writes the `unwatched` event if
 * the witness could not enter the command. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common.h"
#include "descendants.h"
#include "files.h"
#include "log.h"
#include "programs/unwatched.h"
#include "spilled.h"

enum { GRACE_MS = 2000, TICK_MS = 20, FOR_EVER = -1, NO_FILE = -1 };
enum { CANNOT_RUN = 126, NOT_FOUND = 127 }; /* exit codes, as a shell's */
enum { STATUS_ARG = 1, LEASES_ARG, TMPDIR_ARG, PRIVATE_ARG, VARIABLES_ARG };
enum { SIGNALS, OUTPUT, OWNER, WATCHED_FILES };
enum { READ_END, WRITE_END };

static pid_t command; /* 0 once it has ended */
static int command_status;
static struct pollfd watched[WATCHED_FILES];

static long milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Returns whether any child remains. */
static bool reap(void) {
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid != command) continue;
        command = 0;
        command_status = status;
    }
    return pid == 0;
}

/* Returns whether the signal asks us to stop. */
static bool take_signal(void) {
    struct signalfd_siginfo sent;
    if (read(watched[SIGNALS].fd, &sent, sizeof sent) < 0) return false;
    if (sent.ssi_signo == SIGALRM) return true;
    if (command && sent.ssi_signo != SIGCHLD) kill(command, (int)sent.ssi_signo);
    return false;
}

/* Waits for something to happen, and returns whether it is time to stop. */
static bool attend(int timeout_ms) {
    if (poll(watched, COUNT(watched), timeout_ms) <= 0) return false;
    if (watched[OUTPUT].revents && log_copy(watched[OUTPUT].fd) == 0) watched[OUTPUT].fd = NO_FILE;
    if (watched[OWNER].revents) {
        watched[OWNER].fd = NO_FILE;
        return true;
    }
    return watched[SIGNALS].revents && take_signal();
}

static void end_descendants(void) {
    if (!reap()) return;
    signal_descendants(SIGTERM);
    long deadline = milliseconds() + GRACE_MS;
    while (reap()) {
        if (milliseconds() >= deadline) signal_descendants(SIGKILL);
        attend(TICK_MS);
    }
}

/* The witness tells of every other program, but is not in this process. */
static void record_if_unwatched(char **arguments, pid_t child) {
    Unwatched found;
    Event event;
    Program program = {.name = arguments[0], .is_searched_for = true, .command = arguments};
    if (is_unwatched(program, &found) && event_begin(&event, "unwatched")) finish_unwatched(&event, &found, child);
}

/* vfork, because a short cell would notice our pages being copied. */
static pid_t start(char **arguments, int output, const sigset_t *blocked) {
    static volatile int error;
    pid_t child = vfork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_UNBLOCK, blocked, NULL);
        setsid();
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        execvp(arguments[0], arguments);
        error = errno;
        _exit(error == ENOENT ? NOT_FOUND : CANNOT_RUN);
    }
    if (error) dprintf(output, "gpu-matrix: cannot run %s: %s\n", arguments[0], strerror(error));
    else if (child > 0) record_if_unwatched(arguments, child);
    return child;
}

/* Sets the variables among the arguments, and returns the command that follows them, or NULL. */
static char **take_variables(int count, char **arguments) {
    for (int n = VARIABLES_ARG; n + 1 < count; n++) {
        if (strcmp(arguments[n], "--") == 0) return &arguments[n + 1];
        putenv(arguments[n]);
    }
    return NULL;
}

static int keep_from_command(const char *number) {
    int file = atoi(number);
    fcntl(file, F_SETFD, FD_CLOEXEC);
    return file;
}

static sigset_t block_signals(void) {
    static const int numbers[] = {SIGCHLD, SIGALRM, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ};
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t n = 0; n < COUNT(numbers); n++) sigaddset(&blocked, numbers[n]);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGCHLD, SIG_DFL);
    return blocked;
}

/* SIGPIPE and SIGXFSZ come of our own writes, so they stay blocked and are never passed on. */
static int open_signals(sigset_t blocked) {
    sigdelset(&blocked, SIGPIPE);
    sigdelset(&blocked, SIGXFSZ);
    return signalfd(-1, &blocked, SFD_CLOEXEC);
}

static void copy_last_output(int output) {
    fcntl(output, F_SETFL, O_NONBLOCK);
    while (log_copy(output) > 0) continue;
}

static void wait_until_unread(int pipe_end) {
    struct pollfd owner = {.fd = pipe_end};
    while (poll(&owner, 1, FOR_EVER) < 0 && errno == EINTR) continue;
}

int main(int count, char **arguments) {
    if (count > 2 && strcmp(arguments[1], "--examine") == 0) {
        record_if_unwatched(&arguments[2], 0);
        return 0;
    }
    char **command_line = take_variables(count, arguments);
    if (!command_line) return CANNOT_RUN;
    int status = keep_from_command(arguments[STATUS_ARG]);
    for (char *lease = strtok(arguments[LEASES_ARG], ","); lease; lease = strtok(NULL, ",")) keep_from_command(lease);
    sigset_t blocked = block_signals();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    open_spill();

    int output[] = {NO_FILE, NO_FILE};
    if (pipe2(output, O_CLOEXEC) != 0) return CANNOT_RUN;
    command = start(command_line, output[WRITE_END], &blocked);
    if (command < 0) return CANNOT_RUN;
    close(output[WRITE_END]);

    watched[SIGNALS] = (struct pollfd){.fd = open_signals(blocked), .events = POLLIN};
    watched[OUTPUT] = (struct pollfd){.fd = output[READ_END], .events = POLLIN};
    watched[OWNER] = (struct pollfd){.fd = status};
    while (command && !attend(FOR_EVER)) reap();
    end_descendants();

    copy_last_output(output[READ_END]);
    int log_error = log_close();
    int events_error = close_spill();
    remove_folder(arguments[TMPDIR_ARG]);
    dprintf(status, "%d %d", command_status, log_error ? log_error : events_error);
    if (*arguments[PRIVATE_ARG]) {
        wait_until_unread(status);
        remove_folder(arguments[PRIVATE_ARG]);
    }
    return 0;
}
