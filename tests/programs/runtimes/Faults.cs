// Recovers from a null reference, which Mono learns of by SIGSEGV, and then ends as asked.
using System;
using System.Runtime.InteropServices;

class Faults {
	[DllImport("libc")] static extern int raise(int number);
	[DllImport("libc")] static extern int strlen(IntPtr text);

	static void Main(string[] arguments) {
		try {
			Console.WriteLine(Environment.GetEnvironmentVariable("UNSET").Length);
		} catch (NullReferenceException) {
			Console.WriteLine("null");
		}
		GC.Collect();
		if (arguments[0] == "raise")
			raise(31);
		if (arguments[0] == "crash")
			strlen((IntPtr)0x40);
	}
}
