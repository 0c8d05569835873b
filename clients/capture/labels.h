// Crashpad's stream, which says whose crash this is: the report's id, and the annotations with
// their defaults. No state.
#pragma once

#include "clients/capture/modules.h"

#define LABELS_MAX_DEFAULTS 3

// `room` is for the process's annotations and the defaults.
struct md_location labels_write(struct output *out, const struct capture_process *process,
				const struct module_list *modules, struct md_annotation *room);
