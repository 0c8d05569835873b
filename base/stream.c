#include "base/stream.h"

static struct bytes take(struct stream *s, size_t most)
{
	if (s->held.size == 0 && !s->has_ended) {
		s->held = s->produce(s);
		s->has_ended = s->held.size == 0 || stream_failed(s);
	}
	struct bytes piece = bytes_clip(s->held, 0, most);
	s->held = bytes_from(s->held, piece.size);
	return piece;
}

struct bytes stream_next(struct stream *s)
{
	struct bytes piece = s->peeked.size ? s->peeked : take(s, MIB);
	s->peeked = (struct bytes){ 0 };
	return piece;
}

struct bytes stream_peek(struct stream *s)
{
	size_t size = s->peeked.size;
	while (size < sizeof s->head) {
		struct bytes piece = take(s, sizeof s->head - size);
		if (piece.size == 0)
			break;
		memcpy(s->head + size, piece.data, piece.size);
		size += piece.size;
	}
	s->peeked = (struct bytes){ s->head, size };
	return s->peeked;
}

void stream_drain(struct stream *s)
{
	while (stream_next(s).size > 0)
		continue;
}
