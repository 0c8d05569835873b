// GET /metrics, and the parts that it is written from. Safe from any thread that may block.
#pragma once

#include "api/route.h"

void get_metrics(struct call *call);

// Requests, by route and status.
void expose_traffic(struct buffer *out);
// What is stored, and which symbols it lacks. Returns false if the catalog cannot be read.
bool expose_stock(struct buffer *out, struct store *store);
// Memory, descriptors and CPU time, under the names that Prometheus's own clients use.
void expose_process(struct buffer *out);
