// Leave to send one symbol file without a token, as sym_upload's PUT does. A token's holder is
// issued a ticket, whoever knows its secret may use it once, and the same token then redeems it.
// The catalog holds only the secret's hash, and a ticket goes when its token is revoked.
//
// Safe from any thread that may block. All but the first fail with ERR_NOT_FOUND for a dead ticket.
#pragma once

#include "store/jobs/upload.h"
#include "store/tokens.h"

struct ticket {
	struct digest hash;
	const char *token; // its name, or NULL where none is needed
};

bool ticket_issue(struct store *store, const char *token, struct secret *secret, struct error *err);

// Before the file is taken. The token's name lives in the arena.
bool ticket_use(struct store *store, const char *secret, struct arena *arena, struct ticket *ticket,
		struct error *err);
// Stages the file, which is finished and on disk.
bool ticket_fill(struct store *store, const struct ticket *ticket, struct spool *spool,
		 struct error *err);

struct redemption {
	// Borrowed until it completes.
	const char *secret, *token;
	struct symbol_upload upload; // with no spool
};

// Admits the staged file as symbol_upload_start would. Unless the server is at fault, that is the
// end of the ticket.
void ticket_redeem(struct store *store, struct redemption *redemption,
		   struct completion *completion);
