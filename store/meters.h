// What the store has done since it was opened, for /metrics. Zeroed meters are ready. Safe from any
// thread, and they take no lock.
#pragma once

#include "base/histogram.h"

enum meter {
	METER_CRASH_NEW,
	METER_CRASH_RESENT,

	METER_CRASH_PROCESSED,
	METER_CRASH_FAILED,
	METER_CRASH_DROPPED,

	METER_CRASH_LACKED_SYMBOLS,
	METER_REPORT_REDONE,
	METER_ANSWER_HELD,

	METER_SYMBOLS_STORED,
	METER_SYMBOLS_HELD,
	METER_SYMBOLS_REFUSED,

	METER_INDEX_DOWNLOADED,

	METER_FETCH_STORED,
	METER_FETCH_MISSED,
	METER_FETCH_FAILED,

	METER_MESSAGE_DELIVERED,
	METER_MESSAGE_FAILED,

	METER_WORKER_DIED,
	METER_WORKER_STALLED,
	METER_WORKER_OUT_OF_MEMORY,
	METER_COUNT,
};

struct meters {
	_Atomic uint64_t counts[METER_COUNT];
	struct histogram processing; // a worker's time for a new crash
	struct histogram delay;	     // from storing a crash to saving its report
};

static inline void meter_tick(struct meters *meters, enum meter meter)
{
	atomic_fetch_add_explicit(&meters->counts[meter], 1, memory_order_relaxed);
}
