// The durable queue of jobs. Every function runs in its caller's transaction, so a job appears
// together with its cause and ends together with its result.
//
// Claiming a job leases it. If the lease runs out, anyone may claim the job again, and whatever the
// first holder then tries is refused.
#pragma once

#include "store/catalog/db.h"

// Each lane has threads and workers of its own, so none can starve another. The numbers are stored.
enum lane_id {
	LANE_LIVE = 0,	 // new crashes
	LANE_REDO = 1,	 // reports that are out of date
	LANE_INDEX = 2,	 // symbol files
	LANE_FETCH = 3,	 // symbol files from other servers
	LANE_LOOKUP = 4, // clients' questions about symbols; it has no jobs, nor has the next
	LANE_EXPORT = 5, // Breakpad files for clients
	LANE_NOTIFY = 6, // webhooks
	LANE_UPKEEP = 7, // deletions and expiry
	LANE_COUNT,
};

#define JOB_PROCESS "process" // a crash
#define JOB_INDEX "index"     // a module whose index is missing or out of date
#define JOB_SWEEP "sweep"     // a module that has changed
#define JOB_FETCH "fetch"     // a row of store/fetches.h

#define JOB_ALERT "alert"     // an event that webhooks may want
#define JOB_DELIVER "deliver" // one message to one webhook
#define JOB_SPIKES "spikes"   // one of these two
#define SPIKES_WAIT 0
#define SPIKES_LOOK 1

#define JOB_BATCH "batch"	  // a row of store/batches.h
#define JOB_REPROCESS "reprocess" // one crash of a batch
#define JOB_RETAIN "retain"	  // always 0

#define JOB_ASSEMBLE "assemble"		    // a row of store/assemblies.h
#define JOB_EXPIRE_UPLOADS "expire-uploads" // always 0

#define JOB_UPGRADE_MODULE "upgrade-module"   // the next module to read again
#define JOB_UPGRADE_CRASHES "upgrade-crashes" // the next crash to queue again, or 0 after the last

struct job {
	int64_t number, subject, created;
	int64_t lease, lease_end;
	int64_t strikes; // workers lost to it so far
	enum lane_id lane;
	char kind[24];
};

// Does nothing if such a job exists, even a leased one: a job checks before it ends that its work
// is still current.
void queue_add(struct db *db, enum lane_id lane, const char *kind, int64_t subject);
// Adds a job that does not exist, and leases it to the caller, who sets its lane, kind, subject and
// lease_end.
void queue_add_leased(struct db *db, struct job *job);
// Adds a job or moves it, even a leased one: so it must do no harm if it runs twice at once.
void queue_schedule(struct db *db, enum lane_id lane, const char *kind, int64_t subject,
		    int64_t due);
// Adds a job, or takes it from its holder and makes it due. It keeps its age.
void queue_restart(struct db *db, enum lane_id lane, const char *kind, int64_t subject);
void queue_cancel(struct db *db, const char *kind, int64_t subject);

// If it does, it keeps it until the transaction ends.
bool queue_holds_lease(struct db *db, const struct job *job);
void queue_finish(struct db *db, const struct job *job);
// Gives the job back with its strikes, to be claimed again at `due`.
void queue_postpone(struct db *db, const struct job *job, int64_t due);
// When the lane's next job can be claimed, or NEVER.
int64_t queue_next_due(struct db *db, enum lane_id lane);

// Leases up to `limit` of the jobs that have been due for longest, and returns how many. It may
// run aside.
size_t queue_claim(struct db *db, enum lane_id lane, int64_t lease_end, struct job *jobs,
		   size_t limit);
// At start: takes back the leases that an earlier run left behind, and ends every wait.
void queue_recover(struct db *db);
