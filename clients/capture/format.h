// The records of a minidump, as they lie in the file. A dump has its process's byte order,
// which need not be its writer's, so each record comes with a shape to turn it round by.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MD_SIGNATURE 0x504d444d // "MDMP"
#define MD_VERSION 0xa793
#define MD_PLATFORM_LINUX 0x8201
#define MD_CODEVIEW_ELF 0x4270454c // "BpEL", followed by the build id
#define MD_MISC_HAS_PID 1
#define MD_MISC_HAS_TIMES 2
#define MD_DUMP_REQUESTED 0xffffffff // in place of a signal

enum md_stream_type {
	MD_THREAD_LIST = 3,
	MD_MODULE_LIST = 4,
	MD_MEMORY_LIST = 5,
	MD_EXCEPTION = 6,
	MD_SYSTEM_INFO = 7,
	MD_MISC_INFO = 15,
	MD_THREAD_NAMES = 24,
	MD_CRASHPAD_INFO = 0x43500001,
	MD_LINUX_AUXV = 0x47670008,
	MD_LINUX_MAPS = 0x47670009,
};

#pragma pack(push, 4)

struct md_location {
	uint32_t size, offset;
};

struct md_header {
	uint32_t signature, version, stream_count, directory, checksum, time;
	uint64_t flags;
};

struct md_stream {
	uint32_t type;
	struct md_location location;
};

struct md_memory {
	uint64_t address;
	struct md_location location;
};

struct md_thread {
	uint32_t id, suspend_count, priority_class, priority;
	uint64_t thread_pointer;
	struct md_memory stack;
	struct md_location context;
};

struct md_thread_name {
	uint32_t id;
	uint64_t name;
};

struct md_module {
	uint64_t base;
	uint32_t size, checksum, time, name;
	uint32_t version_info[13];
	struct md_location codeview, misc;
	uint64_t reserved[2];
};

struct md_exception {
	uint32_t thread_id, padding;
	uint32_t signal, signal_code;
	uint64_t nested_record, address;
	uint32_t parameter_count, more_padding;
	uint64_t parameters[15];
	struct md_location context;
};

struct md_system_info {
	uint16_t architecture, cpu_level, cpu_revision;
	uint8_t cpu_count, product_type;
	uint32_t os_version[3], platform, os_description;
	uint16_t suite, reserved;
	uint32_t cpu_details[6];
};

struct md_misc_info {
	uint32_t size, flags, pid, created, user_time, kernel_time;
};

struct md_guid {
	uint32_t first;
	uint16_t second, third;
	uint8_t rest[8];
};

struct md_annotation {
	uint32_t key, value;
};

// See unwind/probe/jit_streams.h.
struct md_jit_entry {
	uint64_t address;
	uint32_t interface, fault;
};

struct md_crashpad_info {
	uint32_t version;
	struct md_guid report_id, client_id;
	struct md_location annotations, modules;
	uint32_t reserved;
	uint64_t address_mask;
};

#pragma pack(pop)

// `fields` has a digit for the size of each number in a record. Those after the last are bytes, or
// always zero.
struct md_shape {
	size_t size;
	const char *fields;
};

#define MD_SHAPE(type, fields) ((struct md_shape){ sizeof(type), fields })
#define MD_U16_SHAPE MD_SHAPE(uint16_t, "2")
#define MD_U32_SHAPE MD_SHAPE(uint32_t, "4")
#define MD_HEADER_SHAPE MD_SHAPE(struct md_header, "4444448")
#define MD_STREAM_SHAPE MD_SHAPE(struct md_stream, "444")
#define MD_MEMORY_SHAPE MD_SHAPE(struct md_memory, "844")
#define MD_THREAD_SHAPE MD_SHAPE(struct md_thread, "4444884444")
#define MD_THREAD_NAME_SHAPE MD_SHAPE(struct md_thread_name, "48")
#define MD_MODULE_SHAPE MD_SHAPE(struct md_module, "8444444444444444444444")
#define MD_EXCEPTION_SHAPE MD_SHAPE(struct md_exception, "4444884488888888888888844")
#define MD_SYSTEM_INFO_SHAPE MD_SHAPE(struct md_system_info, "222114444422444444")
#define MD_MISC_INFO_SHAPE MD_SHAPE(struct md_misc_info, "444444")
#define MD_ANNOTATION_SHAPE MD_SHAPE(struct md_annotation, "44")
#define MD_JIT_ENTRY_SHAPE MD_SHAPE(struct md_jit_entry, "844")
#define MD_CRASHPAD_INFO_SHAPE MD_SHAPE(struct md_crashpad_info, "442211111111422111111114444")

_Static_assert(sizeof(struct md_thread) == 48 && sizeof(struct md_module) == 108 &&
		       sizeof(struct md_exception) == 168 && sizeof(struct md_system_info) == 56 &&
		       sizeof(struct md_thread_name) == 12 && sizeof(struct md_crashpad_info) == 64,
	       "the records have the sizes that the format gives them");
