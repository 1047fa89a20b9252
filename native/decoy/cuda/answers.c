#include "answers.h"

#include "callers.h"
#include "current.h"
#include "owners.h"
#include "primary.h"
#include "visible.h"

static int owner_if_known(Word address) { return owner_of(address, NO_ORDINAL); }

/* A static runtime chooses devices out of our sight, and so do the threads that NVIDIA's libraries start. */
static bool is_certain(const Call *call) {
    Library caller = calling_library(call);
    View view = view_of(caller);
    if (view != FOLLOWS_THE_CONTEXT) return view == SEES_DECOYS;
    return has_chosen_ordinal() || is_inside_a_call() || starts_with(short_name(caller), "libcudart");
}

const DecoyAnswers answers = {visible_count, likeliest_ordinal, owner_if_known, has_access, is_certain};
