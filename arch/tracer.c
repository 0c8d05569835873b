#include "arch/tracer.h"

static const struct term unknown = { 0 };

struct sketch sketch_at_entry(const struct arch *arch)
{
	struct sketch sketch = { 0 };
	each_slot(slot, arch->preserved)
		sketch.value[slot] = (struct term){ (int32_t)slot, TERM_ENTRY };
	sketch.value[arch->sp].kind = TERM_STACK;
	if (arch->link != NO_REGISTER)
		sketch.value[arch->link] = (struct term){ arch->link, TERM_ENTRY };
	else
		sketch.saved = SLOT(arch->pc);
	return sketch;
}

struct sketch sketch_after_lazy_stub(const struct arch *arch)
{
	struct sketch sketch = sketch_at_entry(arch);
	unsigned link = return_slot(arch);
	if (arch->lazy_stub.pushed) {
		sketch.value[arch->sp].number = -arch->lazy_stub.pushed;
		sketch.saved = SLOT(link);
		sketch.saved_at[link] = -arch->register_size;
	} else {
		sketch.value[arch->lazy_stub.link_in] = sketch.value[link];
	}
	sketch.value[link] = unknown;
	return sketch;
}

bool sketch_meet(struct sketch *sketch, const struct sketch *other, const struct arch *arch)
{
	bool changed = false;
	for (unsigned slot = 0; slot < arch->register_count; slot++) {
		struct term *term = &sketch->value[slot];
		if (term->kind != TERM_UNKNOWN &&
		    !term_is(other->value[slot], term->kind, term->number)) {
			*term = unknown;
			changed = true;
		}
	}
	each_slot(slot, sketch->saved) {
		if (!bit(other->saved, slot) || other->saved_at[slot] != sketch->saved_at[slot]) {
			sketch->saved &= ~SLOT(slot);
			changed = true;
		}
	}
	changed |= (sketch->saved & sketch->restored & ~other->restored) != 0;
	sketch->restored &= other->restored;
	return changed;
}

bool sketch_has_frame(const struct sketch *s, const struct arch *arch)
{
	return !term_is(s->value[arch->sp], TERM_STACK, 0) ||
	       (arch->link != NO_REGISTER &&
		!term_is(s->value[arch->link], TERM_ENTRY, arch->link));
}

unsigned sketch_holder(const struct sketch *sketch, const struct arch *arch, unsigned slot)
{
	if (term_is(sketch->value[slot], TERM_ENTRY, slot))
		return slot;
	for (unsigned other = 0; other < arch->register_count; other++)
		if (term_is(sketch->value[other], TERM_ENTRY, slot))
			return other;
	return NO_REGISTER;
}

void trace_oddity(struct tracer *t, enum oddity oddity)
{
	t->oddity = oddity > t->oddity ? oddity : t->oddity;
}

static struct term value_of(const struct tracer *t, unsigned slot)
{
	return slot == NO_REGISTER ? (struct term){ 0, TERM_CONSTANT } : t->sketch.value[slot];
}

static struct term plus(struct term term, int64_t amount)
{
	int32_t sum;
	if (amount == 0)
		return term;
	if ((term.kind != TERM_CONSTANT && term.kind != TERM_STACK) ||
	    __builtin_add_overflow(term.number, amount, &sum))
		return unknown;
	return (struct term){ sum, term.kind };
}

// What has been loaded and popped is anybody's. Where there is a red zone, that may happen in
// either order.
static void release_popped_slots(struct tracer *t)
{
	struct sketch *s = &t->sketch;
	struct term sp = s->value[t->arch->sp];
	each_slot(slot, s->saved & s->restored)
		if (sp.kind == TERM_STACK && s->saved_at[slot] < sp.number)
			s->saved &= ~SLOT(slot);
}

static void assign(struct tracer *t, unsigned target, struct term term)
{
	if (target == NO_REGISTER)
		return;
	struct sketch *s = &t->sketch;
	struct term old = s->value[target];
	s->value[target] = term;
	if (target == t->arch->sp && term.kind == TERM_STACK) {
		if (term.number > 0)
			trace_oddity(t, ODD);
		release_popped_slots(t);
	}
	// A function that never returns may keep nothing of its caller's but the way back.
	bool is_lost = old.kind == TERM_ENTRY && !bit(s->saved, (unsigned)old.number) &&
		       sketch_holder(s, t->arch, (unsigned)old.number) == NO_REGISTER;
	if (is_lost && (!bit(s->saved, return_slot(t->arch)) || !sketch_has_frame(s, t->arch)))
		trace_oddity(t, ODD);
}

void trace_add(struct tracer *t, unsigned target, unsigned source, int64_t amount)
{
	assign(t, target, plus(value_of(t, source), amount));
}

void trace_add_register(struct tracer *t, unsigned target, unsigned left, unsigned right, int sign)
{
	struct term a = value_of(t, left), b = value_of(t, right);
	assign(t, target,
	       b.kind == TERM_CONSTANT		     ? plus(a, (int64_t)sign * b.number)
	       : a.kind == TERM_CONSTANT && sign > 0 ? plus(b, a.number)
						     : unknown);
}

void trace_insert(struct tracer *t, unsigned target, unsigned source, unsigned shift, uint64_t kept,
		  uint64_t bits)
{
	struct term term = value_of(t, source);
	uint64_t result = ((uint64_t)term.number << shift & kept) | bits;
	if (term.kind == TERM_CONSTANT)
		trace_set(t, target, sign_extend(result, 8 * t->arch->register_size));
	else
		trace_clobber(t, target);
}

void trace_entry_sp(struct tracer *t, unsigned target)
{
	assign(t, target, (struct term){ 0, TERM_STACK });
}

void trace_clobber(struct tracer *t, unsigned target)
{
	assign(t, target, unknown);
}

void trace_doubt(struct tracer *t, unsigned target)
{
	struct sketch *s = &t->sketch;
	enum term_kind kind = s->value[target].kind;
	bool is_needed = kind == TERM_STACK ? target == t->arch->sp || target == t->arch->fp
			 : kind == TERM_ENTRY
				 ? !bit(s->saved & ~s->restored & t->arch->preserved, target)
				 : false;
	if (!is_needed)
		s->value[target] = unknown;
}

// The register whose entry value a term is, or NO_REGISTER.
static unsigned origin_of(const struct tracer *t, struct term term)
{
	if (term_is(term, TERM_STACK, 0))
		return t->arch->sp;
	return term.kind == TERM_ENTRY ? (unsigned)term.number : NO_REGISTER;
}

static unsigned slot_saved_at(const struct sketch *s, struct term address)
{
	each_slot(slot, s->saved)
		if (term_is(address, TERM_STACK, s->saved_at[slot]))
			return slot;
	return NO_REGISTER;
}

void trace_store(struct tracer *t, unsigned source, unsigned base, int64_t offset)
{
	struct sketch *s = &t->sketch;
	struct term value = value_of(t, source), address = plus(value_of(t, base), offset);
	// That is a prologue, so the call before it does not return, and this is another function.
	if (value.kind == TERM_SPENT)
		trace_oddity(t, ODD);
	if (address.kind != TERM_STACK)
		return;
	unsigned overwritten = slot_saved_at(s, address), origin = origin_of(t, value);
	t->saves_link_again |= origin == return_slot(t->arch) && bit(s->saved, origin);
	if (overwritten != NO_REGISTER)
		s->saved &= ~SLOT(overwritten);
	if (origin != NO_REGISTER && !bit(s->saved, origin)) {
		s->saved |= SLOT(origin);
		s->restored &= ~SLOT(origin);
		s->saved_at[origin] = address.number;
	}
}

void trace_load(struct tracer *t, unsigned target, unsigned base, int64_t offset)
{
	unsigned origin = slot_saved_at(&t->sketch, plus(value_of(t, base), offset));
	assign(t, target,
	       origin == NO_REGISTER   ? unknown
	       : origin == t->arch->sp ? (struct term){ 0, TERM_STACK }
				       : (struct term){ (int32_t)origin, TERM_ENTRY });
	if (origin != NO_REGISTER && origin == target) {
		t->sketch.restored |= SLOT(origin);
		release_popped_slots(t);
	}
}

bool trace_call(struct tracer *t)
{
	struct cursor ahead = t->code;
	if (!t->arch->read_call(&ahead, t->address, &t->target) || ahead.failed)
		return false;
	t->code = ahead;
	t->transfer = TRANSFER_CALL;
	return true;
}

void trace_jump(struct tracer *t, int64_t distance, bool conditional)
{
	t->transfer = TRANSFER_JUMP;
	t->target = t->address + (uint64_t)distance;
	t->may_fall_through = conditional;
}

void trace_jump_through(struct tracer *t, unsigned slot, bool conditional)
{
	struct term destination = value_of(t, slot);
	bool returns = term_is(destination, TERM_ENTRY, return_slot(t->arch));
	t->transfer = returns ? TRANSFER_RETURN : TRANSFER_INDIRECT;
	t->may_fall_through = conditional;
	if (destination.kind == TERM_SPENT)
		trace_oddity(t, ABSURD);
	else if (!returns && slot == t->arch->link && slot != NO_REGISTER)
		trace_oddity(t, ODD);
}
