/* The words for the last error, and the calls that the stand-in lacks. */
#include <stdarg.h>
#include <stdio.h>

#include "stand_in.h"
#include "unsupported.h"

enum { LONGEST_ERROR = 256 };

static char last_error[LONGEST_ERROR]; /* NCCL too has one for the whole process */

ncclResult_t failed(ncclResult_t result, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return result;
}

EXPORT const char *ncclGetLastError(UNUSED Communicator *communicator) { return last_error; }

ncclResult_t unsupported(const char *call) {
    report_unsupported(call);
    return failed(ncclInvalidUsage, "This host does not simulate %s", call);
}

#define CALL(name) \
    EXPORT ncclResult_t name(void) { return unsupported(#name); }
#include "nccl_calls.h"
