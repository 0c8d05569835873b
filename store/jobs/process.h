// The job that makes a crash's report, and the parts of it that reprocessing shares.
#pragma once

#include "store/jobs/handover.h"
#include "store/jobs/unwinding.h"
#include "store/placing.h"

job_function process_job;
// The same, for the handover's job.
enum outcome process_handover(struct worker *worker, struct handover *handover, struct error *err);

struct result;

// Does what it will with a result, in the transaction that ends its job. By then the job's lease
// and the symbols that were used are known to be current.
typedef void result_taker(struct db *db, struct result *result);

// Handed to the catalog's writer, so that the runner can go on to the next crash.
struct result {
	struct store *store;
	struct job job;
	int64_t crash;
	result_taker *take;
	bool is_handed_over;
	struct unwinding unwinding;
	struct error failure; // ERR_NONE if there is a report
	bool lacks_symbols;
	bool is_unreadable; // as opposed to too much for a worker
	struct placing placing;
	struct change change;
	bool is_taken, is_saved, has_fetches;
};

// Runs a job, as a job_function does, by unwinding a crash and passing on the result.
enum outcome process_crash(struct worker *worker, struct job *job, int64_t crash,
			   result_taker *take, struct error *err);
// Asks other servers for the symbols that it lacked.
void result_fetch_symbols(struct db *db, struct result *result);
// Makes it the crash's report or failure, unless the report that is held is better.
void result_save(struct db *db, struct result *result);
