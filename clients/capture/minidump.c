// Uploads get cut short, so a dump is laid out for its start to be of use alone: first all that
// describes the crash, then the crashing thread's stack, then the rest of the memory.
#include "clients/capture/minidump.h"

#include "clients/capture/evidence.h"
#include "clients/capture/image.h"
#include "clients/capture/machine.h"
#include "clients/capture/memory_list.h"
#include "clients/capture/stacks.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

#define STACK_BUDGET GIB
#define DELETED_IMAGE_BUDGET (64 * MIB)
#define DELETED_IMAGE_RANGES 256
#define RANGES_PER_THREAD 4
#define STREAM_COUNT 10

struct writer {
	const struct capture_process *process;
	struct address_space space;
	struct output out;
	struct memory_list memory;
	struct image image;
	struct evidence_room evidence;
	uint8_t context[CPU_MAX_CONTEXT_SIZE];
	uint64_t deleted_image_bytes;
	struct md_stream streams[STREAM_COUNT];
	size_t stream_count;
	struct mapping *mappings;
	struct md_module *modules;
	struct range *stacks;
	struct md_thread *threads;
	struct md_thread_name *thread_names;
	struct md_annotation *annotations;
};

static void add_stream(struct writer *w, enum md_stream_type type, struct md_location location)
{
	w->streams[w->stream_count++] = (struct md_stream){ type, location };
}

static void write_misc_info(struct writer *w, int64_t time)
{
	uint64_t uptime_ms = w->process->uptime_ms;
	struct md_misc_info info = {
		.size = sizeof info,
		.flags = MD_MISC_HAS_PID | (uptime_ms ? MD_MISC_HAS_TIMES : 0),
		.pid = w->process->pid,
		.created = uptime_ms ? (uint32_t)time - (uint32_t)(uptime_ms / 1000) : 0,
	};
	add_stream(w, MD_MISC_INFO, output_record(&w->out, &info, MD_MISC_INFO_SHAPE));
}

static struct md_module write_module(struct writer *w)
{
	struct image *image = &w->image;
	struct md_module module = {
		.base = image->range.start,
		.size = (uint32_t)min_u64(image->range.end - image->range.start, UINT32_MAX),
		.name = output_utf16(&w->out, bytes_of_string(image->path)),
	};
	struct bytes id = image_identify(image, &w->space);
	if (id.size > 0) {
		uint32_t signature = MD_CODEVIEW_ELF;
		uint32_t start = output_record(&w->out, &signature, MD_U32_SHAPE).offset;
		output_append(&w->out, id.data, id.size);
		module.codeview = output_since(&w->out, start);
	}
	return module;
}

static bool is_needed_to_unwind(const struct elf_segment *segment)
{
	return segment->type == PT_DYNAMIC ||
	       (segment->type == PT_LOAD && !(segment->flags & PF_W));
}

// The process may hold the last copy of a deleted file, so its code and tables travel in the dump.
static void want_deleted_image(struct writer *w)
{
	const struct image *image = &w->image;
	const struct elf_segment *end = image->segments + image->header.segment_count;
	uint64_t bytes = w->deleted_image_bytes, ranges = w->memory.wanted_count;
	for (const struct elf_segment *s = image->segments; s < end; s++) {
		bytes = add_saturating(bytes, is_needed_to_unwind(s) ? s->file_size : 0);
		ranges += is_needed_to_unwind(s);
	}
	if (bytes > DELETED_IMAGE_BUDGET || ranges > DELETED_IMAGE_RANGES)
		return;
	w->deleted_image_bytes = bytes;
	for (const struct elf_segment *s = image->segments; s < end; s++) {
		uint64_t start = image->bias + s->address;
		if (is_needed_to_unwind(s))
			memory_list_want(&w->memory, (struct range){ start, start + s->file_size });
	}
}

static void write_modules(struct writer *w)
{
	size_t count = 0;
	struct mapping taken = { 0 };
	for (size_t i = 0; i < w->space.mapping_count; i++) {
		// Under lld, each segment of a small file maps the page that holds the ELF header.
		const struct mapping *mapping = &w->space.mappings[i];
		if (mapping->inode == taken.inode && range_holds(taken.range, mapping->range.start))
			continue;
		if (!image_read(&w->image, &w->space, mapping))
			continue;
		taken = (struct mapping){ .range = w->image.range, .inode = mapping->inode };
		size_t place = range_holds(taken.range, w->space.entry_point) ? 0 : count;
		memmove(&w->modules[place + 1], &w->modules[place],
			(count++ - place) * sizeof *w->modules);
		w->modules[place] = write_module(w);
		if (w->image.deleted)
			want_deleted_image(w);
	}
	add_stream(w, MD_MODULE_LIST, output_list(&w->out, w->modules, count, MD_MODULE_SHAPE));
}

static void write_memory(struct writer *w)
{
	const struct capture_process *process = w->process;
	uint64_t budget = STACK_BUDGET;
	for (size_t turn = 0; turn < process->thread_count; turn++) {
		size_t i = (process->crashing_thread + turn) % process->thread_count;
		struct thread_memory wanted =
			thread_memory_choose(&w->space, &process->threads[i], &budget);
		w->stacks[i] = wanted.stack;
		memory_list_want(&w->memory, wanted.stack);
		memory_list_want(&w->memory, wanted.code);
		memory_list_want(&w->memory, wanted.interrupted_stack);
		memory_list_want(&w->memory, wanted.interrupted_code);
	}
	if (!process->is_requested && process->signal.number == SIGABRT) // 6 on every CPU
		evidence_want(&w->memory, &w->space,
			      &process->threads[process->crashing_thread].registers, &w->evidence);
	// No file holds the vDSO, so its unwind tables travel in the dump.
	const struct mapping *vdso = mapping_at(&w->space, w->space.vdso);
	if (vdso && vdso->range.end - vdso->range.start <= MIB)
		memory_list_want(&w->memory, vdso->range);
	uint64_t foremost = w->stacks[process->crashing_thread].start;
	add_stream(w, MD_MEMORY_LIST, memory_list_write(&w->memory, &w->space, foremost, &w->out));
}

static void write_contexts_and_names(struct writer *w)
{
	const struct capture_cpu *cpu = w->process->cpu;
	size_t count = w->process->thread_count;
	for (size_t i = 0; i < count; i++) {
		const struct capture_thread *thread = &w->process->threads[i];
		w->threads[i] = (struct md_thread){
			.id = thread->id,
			.thread_pointer =
				thread->thread_pointer
					?: capture_thread_pointer(cpu, &thread->registers),
			.context = output_bytes(&w->out,
						cpu_context(cpu, &thread->registers, w->context)),
		};
		struct bytes name = { (const uint8_t *)thread->name,
				      strnlen(thread->name, sizeof thread->name) };
		w->thread_names[i] =
			(struct md_thread_name){ thread->id, output_utf16(&w->out, name) };
	}
	add_stream(w, MD_THREAD_NAMES,
		   output_list(&w->out, w->thread_names, count, MD_THREAD_NAME_SHAPE));
}

static void fill_thread_list(struct writer *w, struct md_location room)
{
	size_t count = w->process->thread_count;
	for (size_t i = 0; i < count; i++)
		w->threads[i].stack = memory_list_find(&w->memory, w->stacks[i]);
	add_stream(w, MD_THREAD_LIST,
		   output_fill_list(&w->out, room, w->threads, count, MD_THREAD_SHAPE));
}

static void write_exception(struct writer *w)
{
	const struct md_thread *thread = &w->threads[w->process->crashing_thread];
	struct capture_signal signal = w->process->signal;
	if (w->process->is_requested)
		signal = (struct capture_signal){ .number = (int)MD_DUMP_REQUESTED };
	struct md_exception exception = {
		.thread_id = thread->id,
		.signal = (uint32_t)signal.number,
		.signal_code = (uint32_t)signal.code,
		.address = signal.address,
		.context = thread->context,
	};
	add_stream(w, MD_EXCEPTION, output_record(&w->out, &exception, MD_EXCEPTION_SHAPE));
}

static struct md_guid guid_of(const uint8_t uuid[16])
{
	struct cursor c = cursor_over((struct bytes){ uuid, 16 }, true);
	struct md_guid guid;
	guid.first = cursor_u32(&c);
	guid.second = cursor_u16(&c);
	guid.third = cursor_u16(&c);
	memcpy(guid.rest, uuid + c.pos, sizeof guid.rest);
	return guid;
}

static void write_crashpad_info(struct writer *w)
{
	size_t count = w->process->annotation_count;
	for (size_t i = 0; i < count; i++) {
		w->annotations[i].key = output_utf8(&w->out, w->process->annotations[i].key);
		w->annotations[i].value = output_utf8(&w->out, w->process->annotations[i].value);
	}
	struct md_crashpad_info info = {
		.version = 1,
		.report_id = guid_of(w->process->report_id),
		.annotations = output_list(&w->out, w->annotations, count, MD_ANNOTATION_SHAPE),
	};
	add_stream(w, MD_CRASHPAD_INFO, output_record(&w->out, &info, MD_CRASHPAD_INFO_SHAPE));
}

static void write_dump(struct writer *w)
{
	struct output *out = &w->out;
	const struct capture_process *process = w->process;
	output_reserve(out, sizeof(struct md_header));
	struct md_location directory = output_reserve(out, sizeof w->streams);
	struct md_location threads =
		output_reserve_list(out, process->thread_count, MD_THREAD_SHAPE);
	int64_t when = process->time ?: time(NULL);
	add_stream(w, MD_SYSTEM_INFO,
		   machine_write_system_info(out, process->cpu, process->ran_here));
	write_misc_info(w, when);
	write_modules(w);
	write_contexts_and_names(w);
	write_exception(w);
	write_crashpad_info(w);
	add_stream(w, MD_LINUX_MAPS, output_bytes(out, process->maps));
	add_stream(w, MD_LINUX_AUXV, output_bytes(out, process->auxv));
	write_memory(w);
	fill_thread_list(w, threads);
	output_fill(out, directory.offset, w->streams, STREAM_COUNT, MD_STREAM_SHAPE);
	// Last, so that a file that was never finished cannot pass for a dump.
	struct md_header header = {
		.signature = MD_SIGNATURE,
		.version = MD_VERSION,
		.stream_count = STREAM_COUNT,
		.directory = directory.offset,
		.time = (uint32_t)when,
	};
	output_fill(out, 0, &header, 1, MD_HEADER_SHAPE);
}

// Gives each of the writer's arrays its place after the writer itself, and returns the size of
// the whole. With no writer yet, it only measures.
static size_t lay_out(struct writer *w, const struct capture_process *process)
{
	size_t threads = process->thread_count, mappings = address_space_measure(process);
	size_t ranges = RANGES_PER_THREAD * threads + 1 /* the vDSO */ + DELETED_IMAGE_RANGES +
			EVIDENCE_MAX_RANGES + MEMORY_LIST_SPARE;
	size_t size = sizeof *w;
#define PLACE(array, count)                          \
	do {                                         \
		size += -size % sizeof(uint64_t);    \
		if (w)                               \
			w->array = (void *)w + size; \
		size += (count) * sizeof *w->array;  \
	} while (0)
	PLACE(mappings, mappings);
	PLACE(modules, mappings);
	PLACE(stacks, threads);
	PLACE(threads, threads);
	PLACE(thread_names, threads);
	PLACE(annotations, process->annotation_count);
	PLACE(memory.wanted, ranges);
	PLACE(memory.written, ranges);
#undef PLACE
	if (w)
		w->memory.capacity = ranges;
	return size;
}

bool minidump_write(int fd, const struct capture_process *process)
{
	if (!process->cpu || process->crashing_thread >= process->thread_count ||
	    process->thread_count > CAPTURE_MAX_THREADS) {
		errno = EINVAL;
		return false;
	}
	size_t size = lay_out(NULL, process);
	struct writer *w =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (w == MAP_FAILED)
		return false;
	lay_out(w, process);
	w->process = process;
	w->out.fd = fd;
	w->out.swaps = process->cpu->big_endian != HOST_BIG_ENDIAN;
	address_space_init(&w->space, process, w->mappings);
	write_dump(w);
	int error = w->out.error;
	munmap(w, size);
	errno = error;
	return error == 0;
}
