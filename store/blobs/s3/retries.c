#include "store/blobs/s3/retries.h"

#include "store/clock.h"

#include <stdlib.h>

#define MAX_RETRIES 5
#define FIRST_PAUSE 50		  // so all five take 1.55 s at most
#define FIRST_THROTTLED_PAUSE 200 // and these 6.2 s
#define MAX_RETRY_AFTER (5 * SECOND)
#define SLACK (2 * SECOND) // silence is noticed late, and a pause follows it

bool s3_back_off(struct bucket *bucket, const struct s3_request *request,
		 const struct s3_reply *reply, struct s3_retries *retries)
{
	if (!reply->is_transient || request->pace == S3_BRIEF || retries->count == MAX_RETRIES)
		return false;
	bool is_throttled = reply->status == 429 || reply->status == 503;
	uint32_t most = (is_throttled ? FIRST_THROTTLED_PAUSE : FIRST_PAUSE) << retries->count++;
	// At random, so that those who failed together do not come back together.
	int64_t pause = most - arc4random_uniform(most / 2);
	pause = latest(pause, earliest(reply->retry_after, MAX_RETRY_AFTER));
	retries->waited += reply->silence + pause;
	// Which leaves room for two attempts that meet silence, and not for three.
	if (retries->waited > s3_patience(request->pace) + SLACK)
		return false;
	s3_pause(bucket, pause);
	return true;
}

bool s3_send(struct bucket *bucket, const struct s3_request *request, struct s3_reply *reply,
	     struct error *err)
{
	struct s3_retries retries = { 0 };
	struct error failure = { 0 };
	bool ok, was_retried = false;
	while (!(ok = s3_attempt(bucket, request, reply, &failure)) &&
	       s3_back_off(bucket, request, reply, &retries))
		was_retried = true;
	reply->was_retried = was_retried;
	if (!ok)
		*err = failure;
	return ok;
}
