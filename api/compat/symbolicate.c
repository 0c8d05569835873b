// Mozilla's symbolication, version 5. Parsed, the request can take 40 times its size, so that is
// left to the worker that answers it.
#include "api/compat/compat.h"
#include "api/json_body.h"
#include "store/jobs/symbolication.h"

#define MAX_REQUEST_SIZE (4 * MIB)

struct symbolicate_call {
	struct json_body body;
	struct symbolication symbolication;
};

static void release_symbolication(void *context)
{
	struct symbolicate_call *state = context;
	symbolication_deinit(&state->symbolication);
	json_body_deinit(&state->body);
}

void prepare_symbolication(struct call *call)
{
	if (!call_is_in_time(call))
		return;
	struct symbolicate_call *state =
		call_make_state(call, sizeof *state, release_symbolication);
	if (state)
		json_body_open(&state->body, call, MAX_REQUEST_SIZE, "a request to symbolicate");
}

static void answer_symbolication(struct call *call)
{
	struct symbolicate_call *state = call->state;
	*respond_json(call->response, 200).out = state->symbolication.reply;
	state->symbolication.reply = (struct buffer){ 0 };
}

void post_symbolication(struct call *call)
{
	struct symbolicate_call *state = call->state;
	state->symbolication.request = buffer_bytes(&state->body.text);
	symbolication_start(call->store, &state->symbolication,
			    call_await(call, answer_symbolication));
}
