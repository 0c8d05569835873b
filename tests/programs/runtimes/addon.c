// Faults as soon as a runtime loads it.
__attribute__((constructor)) static void fault_on_load(void)
{
	static int *volatile nowhere = (int *)0x40;
	*nowhere = 1;
}
