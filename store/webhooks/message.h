// The words of a webhook's message, in its format. A message outlasts the crashes that it is about,
// so it names a group and a version, and never a crash, an annotation or the query. No state.
#pragma once

#include "store/groups.h"
#include "store/webhooks/webhooks.h"

struct news {
	enum event event;
	int64_t time;
	struct group group;  // none for a test; for a spike, the one that has risen most
	const char *version; // of the crash that founded or reopened the group; may be NULL
	int64_t crashes, usual_crashes; // in a spike's window
};

void message_write(struct buffer *body, const struct store *store, const struct webhook *webhook,
		   const struct news *news);
