/* How ranks find each other and pass bytes. A unique id names a sparse memory file of the process that made it. After
 * the Meeting, that file has one lane for each sender and receiver, which only grows. What was read is given back. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "../memory_file.h"
#include "stand_in.h"

enum { ID_TAG = 0x4e43434c, LANE_BITS = 44, PAUSE_MICROSECONDS = 200, HOLE_ALIGNMENT = 1 << 16 };

typedef struct {
    int tag;
    pid_t owner;
    int file;
} MeetingName;

static ncclResult_t system_error(const char *doing) {
    return failed(ncclSystemError, "Cannot %s: %s", doing, strerror(errno));
}

EXPORT ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    REQUIRE(id, ncclInvalidArgument);
    MeetingName name = {ID_TAG, getpid(), create_memory_file("gpu-matrix NCCL")};
    REQUIRE(name.file >= 0 && ftruncate(name.file, sizeof(Meeting)) == 0, system_error("make a unique id"));
    memset(id, 0, sizeof *id);
    memcpy(id, &name, sizeof name);
    return ncclSuccess;
}

ncclResult_t open_meeting(Communicator *communicator, const ncclUniqueId *id) {
    MeetingName name;
    memcpy(&name, id, sizeof name);
    REQUIRE(name.tag == ID_TAG, failed(ncclInvalidArgument, "That is not an id from ncclGetUniqueId"));
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", name.owner, name.file);
    communicator->file = open(path, O_RDWR | O_CLOEXEC);
    REQUIRE(communicator->file >= 0, system_error("reach the process that made the unique id"));
    communicator->meeting = mmap(NULL, sizeof(Meeting), PROT_READ | PROT_WRITE, MAP_SHARED, communicator->file, 0);
    REQUIRE(communicator->meeting != MAP_FAILED, system_error("map a communicator"));
    communicator->id_file = name.owner == getpid() && communicator->rank == 0 ? name.file : -1;
    return ncclSuccess;
}

static pid_t process_of(const Communicator *communicator, int rank) {
    return __atomic_load_n(&communicator->meeting->members[rank].process, __ATOMIC_ACQUIRE);
}

static bool has_left(const Communicator *communicator, int rank) {
    return __atomic_load_n(&communicator->meeting->members[rank].has_left, __ATOMIC_ACQUIRE);
}

/* Once all have joined, nobody needs the id. */
ncclResult_t wait_for_members(Communicator *communicator) {
    for (int rank = 0; rank < communicator->ranks; rank++)
        while (!process_of(communicator, rank)) usleep(PAUSE_MICROSECONDS);
    if (communicator->id_file >= 0) close(communicator->id_file);
    return ncclSuccess;
}

/* The mapping stays, since another thread may be waiting in a call that this aborts. */
void leave_meeting(Communicator *communicator) {
    if (!__atomic_exchange_n(&communicator->meeting->members[communicator->rank].has_left, true, __ATOMIC_ACQ_REL))
        close(communicator->file);
}

static off_t lane(int from, int to) { return (off_t)(1 + from * MOST_GPUS + to) << LANE_BITS; }

static ncclResult_t write_all(int file, const char *bytes, size_t size, off_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t more = pwrite(file, bytes + done, size - done, offset + (off_t)done);
        REQUIRE(more > 0, system_error("send to another rank"));
        done += (size_t)more;
    }
    return ncclSuccess;
}

static ncclResult_t read_all(int file, char *bytes, size_t size, off_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t more = pread(file, bytes + done, size - done, offset + (off_t)done);
        REQUIRE(more > 0, system_error("receive from another rank"));
        done += (size_t)more;
    }
    return ncclSuccess;
}

/* A message is its size, and then its bytes. */
ncclResult_t send_message(Communicator *communicator, int to, const void *bytes, size_t size) {
    REQUIRE(!has_left(communicator, communicator->rank), failed(ncclInvalidUsage, "The communicator was ended"));
    size_t *sent = &communicator->meeting->bytes_sent[communicator->rank][to];
    off_t start = lane(communicator->rank, to) + (off_t)*sent;
    TRY(write_all(communicator->file, (const char *)&size, sizeof size, start));
    TRY(write_all(communicator->file, bytes, size, start + (off_t)sizeof size));
    __atomic_fetch_add(sent, sizeof size + size, __ATOMIC_RELEASE);
    return ncclSuccess;
}

/* Until its parent collects it, a process that has ended keeps its id, but has no program. */
static bool has_ended(pid_t process) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/exe", process);
    return access(path, F_OK) != 0 && errno == ENOENT;
}

/* A sender may leave as soon as it has sent, so whether it has is asked first. */
static ncclResult_t wait_for_message(const Communicator *communicator, int from) {
    const size_t *sent = &communicator->meeting->bytes_sent[from][communicator->rank];
    while (true) {
        REQUIRE(!has_left(communicator, communicator->rank), failed(ncclInvalidUsage, "The communicator was ended"));
        bool is_gone = has_left(communicator, from) || has_ended(process_of(communicator, from));
        if (__atomic_load_n(sent, __ATOMIC_ACQUIRE) > communicator->bytes_received[from]) return ncclSuccess;
        REQUIRE(!is_gone, failed(ncclRemoteError, "Rank %d left while rank %d waited", from, communicator->rank));
        usleep(PAUSE_MICROSECONDS);
    }
}

ncclResult_t receive_message(Communicator *communicator, int from, void *bytes, size_t size) {
    TRY(wait_for_message(communicator, from));
    off_t lane_start = lane(from, communicator->rank);
    off_t start = lane_start + (off_t)communicator->bytes_received[from];
    size_t sent;
    TRY(read_all(communicator->file, (char *)&sent, sizeof sent, start));
    communicator->bytes_received[from] += sizeof sent + sent;
    REQUIRE(sent == size, failed(ncclInvalidUsage, "Rank %d sent %zu bytes, and rank %d expected %zu", from, sent,
                                 communicator->rank, size));
    TRY(read_all(communicator->file, bytes, size, start + (off_t)sizeof sent));
    off_t finished = (off_t)(communicator->bytes_received[from] / HOLE_ALIGNMENT * HOLE_ALIGNMENT);
    if (finished) fallocate(communicator->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, lane_start, finished);
    return ncclSuccess;
}
