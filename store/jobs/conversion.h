// dump_syms, run by the server on behalf of a worker, which can start no program. The worker gives
// it its input and reads its output, and the server reads neither. For the worker's thread.
#pragma once

#include "store/jobs/worker.h"

// As worker_listen, but answers MESSAGE_CONVERT and MESSAGE_CONVERTED until something else comes.
// `program` is NULL if there is no dump_syms. It leaves nothing running.
enum outcome listen_and_convert(struct worker *worker, const char *program, struct message *message,
				struct error *err);
