// Trying a request again, for as long as that is worth the wait. A count of retries belongs to one
// thread, and a zeroed one is ready.
#pragma once

#include "store/blobs/s3/request.h"

struct s3_retries {
	unsigned count;
	int64_t waited; // milliseconds in which nothing moved
};

// After a failed attempt: whether to make another. If so, it has waited for the time to come.
bool s3_back_off(struct bucket *bucket, const struct s3_request *request,
		 const struct s3_reply *reply, struct s3_retries *retries);
// s3_attempt, with retries. The reply and the error are the last attempt's.
bool s3_send(struct bucket *bucket, const struct s3_request *request, struct s3_reply *reply,
	     struct error *err);
