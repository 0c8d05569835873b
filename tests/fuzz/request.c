// From an HTTP request to the submission that the store is handed: framing, gzip, forms and
// envelopes. However the bytes are cut up on their way, the outcome must be the same.
#include "api/compat/compat.h"
#include "api/native/native.h"
#include "server/parser.h"
#include "store/filing.h"
#include "store/string_pack.h"
#include "store/unstored.h"
#include "tests/fuzz/bare_store.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

// This takes the place of the server's table, whose other routes need lanes and workers.
const struct route routes[] = {
	{ "POST", "/api/v1/crashes", MAY_SUBMIT, prepare_crash, post_crash },
	{ "POST", "/submit", MAY_SUBMIT, prepare_submit, post_submit },
	{ "POST", "/api/*/envelope/", MAY_SUBMIT, prepare_envelope, post_envelope },
	{ 0 },
};

// All that came of a request, in words.
static struct buffer *transcript;

// The linker sends the routes' calls to the store here.
__typeof__(filing_start) __wrap_filing_start;
__typeof__(unstored_add) __wrap_unstored_add;
__typeof__(token_find) __wrap_token_find;

static void note_text(const char *text)
{
	require_utf8(text);
	pack_string(transcript, text ?: "");
}

void __wrap_filing_start(struct filing *filing, struct completion *completion)
{
	(void)completion;
	const struct submission *sent = &filing->submission;
	require(sent->file_count > 0);
	for (size_t i = 0; i < sent->file_count; i++) {
		require(!strchr(sent->files[i].name, '/'));
		note_text(sent->files[i].name);
		note_text(sent->files[i].spool.sha256.hex);
	}
	pack_each(text, sent->annotations)
		note_text(text);
	pack_each(text, sent->warnings)
		note_text(text);
	const char *labels[] = { sent->product, sent->version, sent->install_id, sent->report_id };
	for (size_t i = 0; i < COUNT_OF(labels); i++)
		note_text(labels[i]);
}

void __wrap_unstored_add(struct store *store, const struct unstored *items, size_t count)
{
	(void)store;
	for (size_t i = 0; i < count; i++)
		buffer_sleb(transcript, items[i].count);
}

bool __wrap_token_find(struct store *store, const char *secret, struct arena *arena,
		       struct token *token, struct error *err)
{
	(void)store, (void)arena, (void)err;
	*token = (struct token){ .name = strcmp(secret, "secret") == 0 ? "app" : NULL };
	return true;
}

// All that is left, unless there are dice to cut it by.
static struct bytes take_piece(struct bytes *rest, unsigned *dice)
{
	size_t size = dice ? 1 + (size_t)rand_r(dice) % (1u << rand_r(dice) % 10) : rest->size;
	struct bytes piece = exact_copy(bytes_clip(*rest, 0, size));
	*rest = bytes_from(*rest, size);
	return piece;
}

static void serve(struct request *request, struct bytes body, unsigned *dice)
{
	api_begin(request);
	while (request->phase == PHASE_READING && body.size > 0) {
		struct bytes piece = take_piece(&body, dice), rest = piece;
		while (request->phase == PHASE_READING && (rest.size > 0 || request->has_more))
			api_feed(request, &rest);
		free_copy(piece);
	}
	if (request->phase == PHASE_READING)
		api_end(request);
	require(request->phase == PHASE_WAITING || request->phase == PHASE_ANSWERED);
	require(request->response.status < 500);
	if (request->phase == PHASE_ANSWERED)
		require_json(buffer_bytes(&request->response.body.memory));
	buffer_sleb(transcript, request->response.status);
	api_abandon(request);
}

static struct buffer outcome_of(struct bytes wire, unsigned *dice)
{
	struct buffer outcome = { 0 };
	struct api api = { .store = bare_store(), .no_auth = true };
	struct request request = { .api = &api };
	struct parser parser;
	parser_init(&parser, &request);
	transcript = &outcome;
	while (wire.size > 0 && !parser.is_complete && !parser.refusal.status) {
		struct bytes piece = take_piece(&wire, dice);
		require(parser_feed(&parser, piece) <= piece.size);
		free_copy(piece);
	}
	buffer_sleb(transcript, parser.refusal.status);
	// It need not be complete, so that a mutation of the body need not mend its length.
	if (parser.has_head && !parser.refusal.status)
		serve(&request, buffer_bytes(&parser.body), dice);
	transcript = NULL;
	parser_deinit(&parser);
	response_deinit(&request.response);
	arena_deinit(&request.arena);
	return outcome;
}

void fuzz_request(const struct input *input)
{
	struct buffer whole = outcome_of(input->members[0].contents, NULL);
	struct buffer in_pieces =
		outcome_of(input->members[0].contents, &(unsigned){ input->dice });
	require(bytes_equal(buffer_bytes(&whole), buffer_bytes(&in_pieces)));
	buffer_deinit(&whole);
	buffer_deinit(&in_pieces);
}
