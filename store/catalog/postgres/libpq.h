// libpq, which is loaded only by a server that is given a database: it and all that it needs would
// slow the start of every worker. Safe from any thread.
#pragma once

#include "base/error.h"

#include <libpq-fe.h>

// clang-format off
#define LIBPQ_FUNCTIONS(X) \
	X(clear) X(cmdTuples) X(connectdbParams) X(conninfoFree) X(conninfoParse) X(consumeInput) \
	X(enterPipelineMode) X(errorMessage) X(exitPipelineMode) X(finish) X(flush) X(freemem) \
	X(ftype) X(getResult) X(getisnull) X(getlength) X(getvalue) X(isBusy) X(notifies) \
	X(ntuples) X(parameterStatus) X(pipelineSync) X(resultErrorField) X(resultStatus) \
	X(sendPrepare) X(sendQuery) X(sendQueryPrepared) X(serverVersion) X(setNoticeProcessor) \
	X(setnonblocking) X(socket) X(status) X(transactionStatus)
// clang-format on

#define LIBPQ_POINTER(name) __typeof__(&PQ##name) name;

// Each without its "PQ".
extern struct libpq {
	LIBPQ_FUNCTIONS(LIBPQ_POINTER)
} pq;

bool libpq_load(struct error *err);
