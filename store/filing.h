// Takes a crash into the store, unless it is there already. Nothing here parses the snapshot.
#pragma once

#include "store/blobs/blobs.h"
#include "store/catalog/queue.h"
#include "store/quotas.h"
#include "store/uuid.h"
#include "store/watches.h"

struct submitted_file {
	const char *name;
	struct spool spool; // finished

	// Where filing puts it: one or the other.
	struct buffer packed;
	struct blob_key blob;
};

// What a reporter sent, in an order that does not depend on how it was sent. Text is valid UTF-8.
struct submission {
	struct submitted_file *files; // the snapshot, then the attachments
	size_t file_count;
	struct bytes annotations, warnings;			// see store/string_pack.h
	const char *product, *version, *install_id, *report_id; // each may be NULL
	bool lacks_dump; // it is a reporter's own account of the crash, and a dump may follow
};

// One of the keys by which it is known when it comes again. It takes in the reporter's id, the
// annotations, and each file's name and SHA-256. The pin may be NULL.
bool submission_hash(const struct submission *sent, const char *pin, struct digest *key,
		     struct error *err);
// What filing may add in memory for those of its files that are on disk.
uint64_t submission_spill_memory(const struct submission *sent);

struct filing {
	struct store *store;
	struct submission submission; // borrowed
	int64_t patience;	      // milliseconds to wait for the report, if any
	const char *sender;	      // whose quota it counts against; NULL for nobody's
	const char *pinned_product;   // outranks whatever the crash says; may be NULL
	bool is_pressed;	      // others need the memory that its request holds
	bool is_imported;	      // from a backlog, so it is no news
	int64_t received; // when an import first came to be; 0 for now, which it becomes

	struct uuid id;
	bool is_resend;
	struct watch watch;

	struct digest content_key, bare_key, id_key, dumpless_key;
	struct change change;
	struct job job; // its number is 0 unless it is leased, to be handed over
	bool is_queued, is_committed;
};

// Completes once the crash is on disk, and then processed or out of patience. It may block first.
// While processing lags, even one with no patience waits a little, and one that is pressed does not
// wait at all. The spools may be emptied.
void filing_start(struct filing *filing, struct completion *completion);
// After completion. Removes what a resend or a failure left over, and may block.
void filing_deinit(struct filing *filing);
