// Stacks that the reporter walked for itself, and sent as addresses alone. Private to the walker.
#pragma once

#include "unwind/walk/step.h"

// Takes the snapshot's CPU from the first index that a listed frame leads to, if there is one.
void listed_learn_cpu(struct binder *binder);

void listed_describe(struct walker *w, const struct thread *thread, struct stack *stack);
