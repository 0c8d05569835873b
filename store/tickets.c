#include "store/tickets.h"

#include "store/staging.h"

#define MAX_TICKETS 10000 // for each token
#define TIME_TO_BEGIN (900 * SECOND)

struct query {
	struct ticket ticket;
	struct arena *arena;
	bool is_found;
};

static bool is_alive(const struct query *query, struct error *err)
{
	return query->is_found ||
	       error_set(err, ERR_NOT_FOUND,
			 "there is no such upload: it has been used, has expired, or is of another "
			 "token or a revoked one; begin again");
}

static void add_ticket(struct db *db, void *context)
{
	const struct ticket *ticket = context;
	if (db_int(db, "SELECT count(*) FROM upload_tickets WHERE coalesce(token, '') = $1",
		   sql_text(ticket->token ?: "")) >= MAX_TICKETS) {
		struct error err;
		error_set(&err, ERR_FULL, "a token may have %d uploads begun and not completed",
			  MAX_TICKETS);
		db_fail(db, &err);
	}
	db_run(db, "INSERT INTO upload_tickets (hash, token, expires) VALUES ($1, $2, $3)",
	       sql_text(ticket->hash.hex), sql_text(ticket->token),
	       sql_int(clock_now() + TIME_TO_BEGIN));
	staging_schedule(db);
}

bool ticket_issue(struct store *store, const char *token, struct secret *secret, struct error *err)
{
	struct ticket ticket = { .token = token };
	*secret = secret_random();
	if (!digest_of(bytes_of_string(secret->text), &ticket.hash, err) ||
	    !catalog_write(store->catalog, add_ticket, &ticket, err))
		return false;
	staging_wake(store);
	return true;
}

static void find_unused(struct db *db, void *context)
{
	struct query *query = context;
	struct rows row = db_query(
		db,
		"SELECT token FROM upload_tickets WHERE hash = $1 AND is_used = 0 AND expires > $2",
		sql_text(query->ticket.hash.hex), sql_int(clock_now()));
	query->is_found = rows_next(&row);
	if (query->is_found)
		query->ticket.token = column_copy_text(&row, 0, query->arena);
}

static void mark_used(struct db *db, void *context)
{
	struct query *query = context;
	query->is_found =
		db_change(db,
			  "UPDATE upload_tickets SET is_used = 1, expires = $2 WHERE hash = $1 AND "
			  "is_used = 0",
			  sql_text(query->ticket.hash.hex), sql_int(clock_now() + STAGING_TIME));
}

// Anyone may try a secret, so only a true one reaches the catalog's writer.
bool ticket_use(struct store *store, const char *secret, struct arena *arena, struct ticket *ticket,
		struct error *err)
{
	struct query query = { .arena = arena };
	bool ok = digest_of(bytes_of_string(secret), &query.ticket.hash, err) &&
		  catalog_read(store->catalog, find_unused, &query, err) && is_alive(&query, err) &&
		  catalog_write_unsynced(store->catalog, mark_used, &query, err) &&
		  is_alive(&query, err);
	*ticket = query.ticket;
	return ok;
}

static void renew(struct db *db, void *context)
{
	struct query *query = context;
	query->is_found =
		db_change(db, "UPDATE upload_tickets SET expires = $2 WHERE hash = $1",
			  sql_text(query->ticket.hash.hex), sql_int(clock_now() + STAGING_TIME));
}

bool ticket_fill(struct store *store, const struct ticket *ticket, struct spool *spool,
		 struct error *err)
{
	struct query query = { .ticket = *ticket };
	struct staged_file file = { .name = ticket->hash.hex, .spool = spool };
	return catalog_write_unsynced(store->catalog, renew, &query, err) &&
	       is_alive(&query, err) && staging_put(store, ticket->token ?: "", &file, 1, err);
}

static void find_own(struct db *db, void *context)
{
	struct query *query = context;
	query->is_found = db_int(db,
				 "SELECT 1 FROM upload_tickets"
				 " WHERE hash = $1 AND coalesce(token, '') = $2 AND expires > $3",
				 sql_text(query->ticket.hash.hex),
				 sql_text(query->ticket.token ?: ""), sql_int(clock_now()));
}

static void end_ticket(struct db *db, void *context)
{
	const struct ticket *ticket = context;
	db_run(db, "DELETE FROM upload_tickets WHERE hash = $1", sql_text(ticket->hash.hex));
	db_run(db, "UPDATE staged_files SET expires = $2 WHERE name = $1",
	       sql_text(ticket->hash.hex), sql_int(LONG_AGO));
	staging_schedule(db);
}

static enum outcome admit_staged(struct worker *worker, struct ticket *ticket,
				 struct symbol_upload *upload, struct error *err)
{
	struct store *store = worker->store;
	if (!staging_copy(store, ticket->hash.hex, upload->spool, err) ||
	    !spool_finish(upload->spool, err))
		return err->code == ERR_NOT_FOUND ? OUTCOME_REFUSED : OUTCOME_TROUBLE;
	enum outcome outcome = symbol_upload_run(worker, upload, err);
	// If this fails, the ticket expires in its own time.
	if (outcome == OUTCOME_DONE || outcome == OUTCOME_REFUSED)
		catalog_write_unsynced(store->catalog, end_ticket, ticket, &(struct error){ 0 });
	staging_wake(store);
	return outcome;
}

static enum outcome redeem(struct worker *worker, void *context, struct error *err)
{
	struct redemption *redemption = context;
	struct query query = { .ticket.token = redemption->token };
	if (!digest_of(bytes_of_string(redemption->secret), &query.ticket.hash, err) ||
	    !catalog_read(worker->store->catalog, find_own, &query, err))
		return OUTCOME_TROUBLE;
	if (!is_alive(&query, err))
		return OUTCOME_REFUSED;
	struct spool spool = spool_in(&worker->store->folder, 0);
	redemption->upload.spool = &spool;
	enum outcome outcome = admit_staged(worker, &query.ticket, &redemption->upload, err);
	redemption->upload.spool = NULL;
	spool_deinit(&spool);
	return outcome;
}

void ticket_redeem(struct store *store, struct redemption *redemption,
		   struct completion *completion)
{
	struct task *task = &redemption->upload.task;
	*task = (struct task){ .run = redeem, .context = redemption, .completion = completion };
	lane_add_task(store, LANE_INDEX, task);
}
