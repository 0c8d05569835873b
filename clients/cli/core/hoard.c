#include "clients/cli/core/hoard.h"

#include "base/file.h"
#include "clients/cli/paths.h"

#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MAX_HOLDINGS 524288
#define DISK_MIB 1024 // the sum of the column below

static const struct {
	uint16_t memory_mib, disk_mib;
} allowances[NEED_NONE] = {
	[NEED_LANDMARK] = { 16, 32 },	[NEED_CRASHED_STACK] = { 10, 256 },
	[NEED_MAIN_STACK] = { 10, 64 }, [NEED_INNERMOST_FRAMES] = { 14, 128 },
	[NEED_STACK] = { 8, 224 },	[NEED_MODULE] = { 4, 64 },
	[NEED_SMALL_HEAP] = { 2, 128 }, [NEED_LARGE_HEAP] = { 0, 128 },
};

static uint8_t zeros[MIB]; // never written, so it takes no memory

enum place {
	IN_ZEROS,
	IN_MEMORY,
	IN_SCRATCH,
};

struct holding {
	uint64_t address;
	uint32_t offset, size;
	enum place place;
};

void hoard_init(struct hoard *hoard)
{
	*hoard = (struct hoard){ .scratch_fd = -1 };
}

void hoard_deinit(struct hoard *hoard)
{
	vector_deinit(&hoard->holdings);
	buffer_deinit(&hoard->memory);
	file_unmap(&hoard->scratch);
	if (hoard->scratch_fd >= 0)
		close(hoard->scratch_fd);
}

// It takes no more than half of what is free, as the dump itself has yet to be written.
static void open_disk(struct hoard *hoard)
{
	struct statvfs disk;
	struct rlimit limit;
	hoard->has_tried_disk = true;
	hoard->scratch_fd = open_scratch(&(struct error){ 0 });
	if (hoard->scratch_fd >= 0 && fstatvfs(hoard->scratch_fd, &disk) == 0 &&
	    getrlimit(RLIMIT_FSIZE, &limit) == 0)
		hoard->disk_room = min_u64(min_u64(DISK_MIB * MIB, limit.rlim_cur),
					   (uint64_t)disk.f_bavail * disk.f_frsize / 2);
}

static bool keep_in_memory(struct hoard *hoard, enum need need, struct bytes page)
{
	if (hoard->used[need].memory + page.size > allowances[need].memory_mib * MIB ||
	    !buffer_reserve(&hoard->memory, page.size))
		return false;
	buffer_append(&hoard->memory, page.data, page.size);
	hoard->used[need].memory += page.size;
	return true;
}

static bool keep_on_disk(struct hoard *hoard, enum need need, struct bytes page)
{
	if (!hoard->has_tried_disk)
		open_disk(hoard);
	uint64_t allowance = hoard->disk_room / DISK_MIB * allowances[need].disk_mib;
	if (hoard->used[need].disk + page.size > allowance ||
	    pwrite(hoard->scratch_fd, page.data, page.size, (off_t)hoard->scratch_size) !=
		    (ssize_t)page.size)
		return false;
	hoard->scratch_size += page.size;
	hoard->used[need].disk += page.size;
	return true;
}

static bool continues(const struct holding *last, struct holding next)
{
	return last->place == next.place && last->address + last->size == next.address &&
	       (next.place == IN_ZEROS ? last->size + next.size <= sizeof zeros
				       : last->offset + last->size == next.offset);
}

// The heap gets only half of the list.
static bool may_list_more(const struct hoard *hoard, enum need need)
{
	return hoard->holdings.count < (need < NEED_SMALL_HEAP ? MAX_HOLDINGS : MAX_HOLDINGS / 2);
}

void hoard_offer(struct hoard *hoard, enum need need, uint64_t address, struct bytes page)
{
	if (need == NEED_NONE || hoard->used[need].has_overflowed)
		return;
	struct holding next = { address, .size = (uint32_t)page.size };
	bool is_kept = may_list_more(hoard, need);
	if (!is_kept || bytes_equal(page, (struct bytes){ zeros, page.size })) {
		next.place = IN_ZEROS;
	} else if (keep_in_memory(hoard, need, page)) {
		next.place = IN_MEMORY;
		next.offset = (uint32_t)(hoard->memory.size - page.size);
	} else if ((is_kept = keep_on_disk(hoard, need, page))) {
		next.place = IN_SCRATCH;
		next.offset = (uint32_t)(hoard->scratch_size - page.size);
	}
	if (is_kept && hoard->holdings.count > 0 && continues(vector_last(&hoard->holdings), next))
		vector_last(&hoard->holdings)->size += next.size;
	else if (!is_kept || !vector_push(&hoard->holdings, next))
		hoard->used[need].has_overflowed = true;
}

void hoard_seal(struct hoard *hoard, void (*visit)(void *context, struct memory_range range),
		void *context)
{
	if (hoard->scratch_size > 0 &&
	    !file_map_fd(hoard->scratch_fd, &hoard->scratch, &(struct error){ 0 })) {
		hoard->scratch = (struct bytes){ 0 };
		for (enum need need = 0; need < NEED_NONE; need++)
			hoard->used[need].has_overflowed |= hoard->used[need].disk > 0;
	}
	const struct bytes places[] = {
		[IN_ZEROS] = { zeros, sizeof zeros },
		[IN_MEMORY] = buffer_bytes(&hoard->memory),
		[IN_SCRATCH] = hoard->scratch,
	};
	vector_each(held, &hoard->holdings)
		visit(context,
		      (struct memory_range){ held->address, bytes_clip(places[held->place],
								       held->offset, held->size) });
}
