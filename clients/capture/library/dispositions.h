// What the program wants done with the signals that dump core. The kernel is told to call
// delivery_handle whatever that is, and the program is shown only what it asked for. So its
// handlers work in whichever order they were installed, and SIG_DFL leads to us.
//
// Any thread may call these. All but dispositions_take_over are async-signal-safe.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct disposition {
	void (*handler)(int); // SIG_DFL, SIG_IGN, or a function, perhaps of three arguments
	unsigned flags;
};

void dispositions_take_over(void);
void dispositions_after_fork(void);
// The process that took them over, or that fork made of it. Any other may be sharing its memory.
pid_t dispositions_owner(void);

// The program's sigaction.
int dispositions_change(int number, const struct sigaction *action, struct sigaction *old);

bool disposition_is_watched(int number);
struct disposition disposition_of(int number);
// For a delivery, which uses up a handler that has SA_RESETHAND.
struct disposition disposition_use(int number);
// Notices if the default action was restored behind our back.
void disposition_refresh(int number);
