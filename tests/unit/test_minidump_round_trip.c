// Random processes of every CPU and byte order, dumped by our writer and read by our reader.
#include "tests/unit/dice.h"

#include "base/file.h"
#include "base/text.h"
#include "clients/capture/minidump.h"
#include "unwind/snapshot/snapshot.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST 12 // threads, modules or annotations
#define MODULES_AT UINT64_C(0x10000000)
#define STACKS_AT UINT64_C(0x70000000)
#define SPACING UINT64_C(0x100000)
#define STACK_SIZE UINT64_C(0x2000)

struct made_up {
	struct capture_process process;
	struct capture_thread threads[MOST];
	struct capture_module modules[MOST];
	struct capture_annotation annotations[MOST];
	struct buffer maps;
	struct arena arena;
};

static uint8_t byte_at(uint64_t address)
{
	return (uint8_t)((address + dice_seed) * UINT64_C(0x9e3779b97f4a7c15) >> 56);
}

static size_t read_memory(void *context, uint64_t address, void *into, size_t size)
{
	(void)context;
	for (size_t i = 0; i < size; i++)
		((uint8_t *)into)[i] = byte_at(address + i);
	return size;
}

static struct bytes some_text(struct made_up *m, size_t most)
{
	struct buffer text = { 0 };
	dice_text(&text, 1 + dice_below(most - 3));
	struct bytes kept = bytes_of_string(arena_string(&m->arena, buffer_bytes(&text)));
	buffer_deinit(&text);
	return kept;
}

static struct bytes fill(uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)(1 + dice_below(255));
	return (struct bytes){ bytes, size };
}

static const struct capture_cpu *some_cpu(void)
{
	static const uint16_t machines[] = { EM_X86_64, EM_386, EM_AARCH64, EM_ARM,
					     EM_MIPS,	EM_PPC, EM_PPC64,   EM_RISCV };
	const struct capture_cpu *cpu = NULL;
	while (!cpu) {
		unsigned machine = machines[dice_below(COUNT_OF(machines))];
		size_t kind = dice_below(4);
		cpu = capture_cpu_by_elf(machine, kind & 1 ? 4 : 8, kind & 2);
	}
	return cpu;
}

static void set_register(const struct capture_cpu *cpu, struct capture_thread *thread, size_t at,
			 uint64_t value)
{
	struct buffer word = { 0 };
	buffer_uint(&word, value, cpu->layout->word_size, cpu->big_endian);
	memcpy(thread->registers.general + at, buffer_string(&word), word.size);
	buffer_deinit(&word);
}

static void add_module(struct made_up *m, size_t number)
{
	uint64_t start = MODULES_AT + SPACING * number;
	size_t id_size = dice_below(33);
	m->modules[number] =
		(struct capture_module){ start, start + 4096 * (1 + dice_below(200)),
					 some_text(m, 300),
					 fill(arena_array(&m->arena, id_size + 1, 1), id_size) };
	buffer_printf(&m->maps, "%jx-%jx r-xp 00000000 08:01 %zu /lib/a\n", (uintmax_t)start,
		      (uintmax_t)m->modules[number].end, number + 1);
}

static void add_thread(struct made_up *m, size_t number)
{
	const struct capture_cpu *cpu = m->process.cpu;
	struct capture_thread *thread = &m->threads[number];
	uint64_t stack = STACKS_AT + SPACING * number;
	thread->id = (uint32_t)(MOST * dice_below(1 << 28) + number);
	struct bytes name = some_text(m, sizeof thread->name);
	memcpy(thread->name, name.data, name.size);
	fill(thread->registers.general, cpu->layout->general.size);
	set_register(cpu, thread, cpu->layout->sp_at, stack + 16 * dice_below(STACK_SIZE / 16));
	set_register(cpu, thread, cpu->layout->pc_at, MODULES_AT + 4 * dice_below(1024));
	buffer_printf(&m->maps, "%jx-%jx rw-p 00000000 00:00 0\n", (uintmax_t)stack,
		      (uintmax_t)(stack + STACK_SIZE));
}

static void make_up(struct made_up *m)
{
	struct capture_process *p = &m->process;
	*p = (struct capture_process){ .threads = m->threads,
				       .modules = m->modules,
				       .annotations = m->annotations,
				       .memory.read = read_memory };
	p->cpu = some_cpu();
	p->pid = (uint32_t)dice_number();
	p->time = 1 + (int64_t)dice_below(INT32_MAX);
	p->signal.number = 1 + (int)dice_below(31);
	p->signal.code = (int)dice_below(256) - 128;
	p->signal.address = dice_number() >> (64 - 8 * p->cpu->layout->word_size);
	for (size_t count = 1 + dice_below(MOST); p->module_count < count;)
		add_module(m, p->module_count++);
	p->crashing_thread = dice_below(MOST / 2);
	for (size_t last = p->crashing_thread + dice_below(MOST / 2); p->thread_count <= last;)
		add_thread(m, p->thread_count++);
	for (size_t count = dice_below(MOST); p->annotation_count < count; p->annotation_count++) {
		m->annotations[p->annotation_count].key = some_text(m, 40);
		m->annotations[p->annotation_count].value = some_text(m, 5000);
	}
	p->maps = buffer_bytes(&m->maps);
}

// The registers are compared with what the reader of cores makes of the same bytes.
static void check_thread(const struct snapshot *s, const struct capture_cpu *cpu,
			 const struct thread *read, const struct capture_thread *written)
{
	assert_int_equal(read->id, written->id);
	assert_int_equal(strncmp(read->name, written->name, sizeof written->name), 0);
	struct registers truth = { 0 };
	struct bytes saved = { written->registers.general, cpu->layout->general.size };
	assert_true(arch_read_registers(s->arch, LAYOUT_CORE, saved, cpu->big_endian, &truth));
	for (unsigned slot = 0; slot < s->arch->register_count; slot++) {
		if (!register_is_known(&truth, slot))
			continue;
		assert_true(register_is_known(&read->registers, slot));
		assert_int_equal(read->registers.value[slot], truth.value[slot]);
	}

	uint64_t sp = capture_sp(cpu, &written->registers);
	struct bytes stack = memory_at(&s->memory, sp);
	assert_int_equal(stack.size, STACK_SIZE - sp % SPACING);
	for (size_t i = 0; i < stack.size; i++)
		assert_int_equal(stack.data[i], byte_at(sp + i));
}

static void check_module(struct arena *arena, const struct module *read,
			 const struct capture_module *written)
{
	assert_int_equal(read->start, written->start);
	assert_int_equal(read->end, written->end);
	assert_bytes_equal(bytes_of_string(read->path), written->path);
	assert_string_equal(read->identity.code_id ?: "", text_hex(arena, written->id));
}

static void check(const struct snapshot *s, const struct capture_process *p)
{
	assert_int_equal(s->warnings->count, 0);
	assert_int_equal(s->arch->elf_machine, p->cpu->layout->elf_machine);
	assert_int_equal(s->arch->word_size, p->cpu->layout->word_size);
	assert_int_equal(s->memory.big_endian, p->cpu->big_endian);
	assert_int_equal(s->pid, p->pid);
	assert_int_equal(s->time, p->time);
	assert_int_equal(s->signal, p->signal.number);
	assert_int_equal(s->code, p->signal.code);
	assert_int_equal(s->fault_address, p->signal.address);
	assert_int_equal(s->crashing_thread, p->crashing_thread);

	assert_int_equal(s->threads.count, p->thread_count);
	for (size_t i = 0; i < p->thread_count; i++)
		check_thread(s, p->cpu, &s->threads.items[i], &p->threads[i]);
	assert_int_equal(s->modules.count, p->module_count);
	for (size_t i = 0; i < p->module_count; i++)
		check_module(s->arena, &s->modules.items[i], &p->modules[i]);
	assert_int_equal(s->annotations.count, p->annotation_count);
	for (size_t i = 0; i < p->annotation_count; i++) {
		const struct annotation *read = &s->annotations.items[i];
		assert_bytes_equal(bytes_of_string(read->key), p->annotations[i].key);
		assert_bytes_equal(bytes_of_string(read->value), p->annotations[i].value);
	}
}

static void try_a_process(void)
{
	struct made_up m = { 0 };
	make_up(&m);
	int fd = memfd_create("dump", 0);
	struct bytes dump;
	struct error err;
	assert_true(minidump_write(fd, &m.process));
	assert_true(file_map_fd(fd, &dump, &err));

	struct warnings warnings = { .arena = &m.arena };
	struct snapshot snapshot;
	assert_true(snapshot_read(&snapshot, dump, &m.arena, &warnings, &err));
	check(&snapshot, &m.process);

	snapshot_deinit(&snapshot);
	file_unmap(&dump);
	close(fd);
	buffer_deinit(&m.maps);
	arena_deinit(&m.arena);
}

TEST(any_process_is_read_as_it_was_written)
{
	try_seeds(500, try_a_process);
}

int main(void)
{
	const struct CMUnitTest tests[] = { seeded_test(any_process_is_read_as_it_was_written) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
