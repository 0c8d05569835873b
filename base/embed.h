// Makes a file part of the program. The Makefile has to name it as a prerequisite of the object.
#pragma once

// Declares `name` and `name_end`, where a NUL follows. The path is from the project's root.
#define EMBED(name, path)                                                                         \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n" #name "_end: .byte 0\n" \
		".popsection");                                                                   \
	extern const char name[] __attribute__((visibility("hidden")));                           \
	extern const char name##_end[] __attribute__((visibility("hidden")))
