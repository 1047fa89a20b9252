/* Changes of user. What a process runs after it has given up root may be unable to reach the file of events. */
#include "events/delivery.h"
#include "events/event.h"
#include "text.h"
#include "watchers.h"

static void admit(Word argument) {
    uid_t user = (uid_t)argument;
    bool is_unchanged = user == (uid_t)-1;
    if (!is_unchanged && !admit_user(user)) report_gap("processes ran as more than one other user");
}

static void on_set_user(Call *call) { admit(call->arguments[0]); }

static void on_set_real_and_effective_user(Call *call) { admit(call->arguments[1]); }

void *watch_user_change(const Binding *binding) {
    if (starts_with(binding->name, "setre")) return intercept_binding(binding, on_set_real_and_effective_user);
    return intercept_binding(binding, on_set_user);
}
