// Runs a PE file that imports nothing, and whose sections lie in it as they do in memory.
// Usage: pe_loader FILE BASE
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define IMAGE_SIZE 0x10000
#define HEADER_OFFSET_AT 0x3c
#define ENTRY_AT 40

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	char *image = mmap((void *)strtoul(argv[2], NULL, 0), IMAGE_SIZE,
			   PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	if (image == MAP_FAILED || read(open(argv[1], O_RDONLY), image, IMAGE_SIZE) <= 0)
		return 1;
	char *header = image + *(uint32_t *)(image + HEADER_OFFSET_AT);
	// On x64, a callee may write to the four words above its return address.
	volatile char *spare = __builtin_alloca((size_t)argc * 32);
	spare[0] = 0;
	return ((int (*)(void))(image + *(uint32_t *)(header + ENTRY_AT)))() + spare[0];
}
