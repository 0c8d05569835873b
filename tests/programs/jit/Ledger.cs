// For Mono, which publishes its methods a hundred at a time: hence the rehearsal, and the LINQ.
using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

class Ledger {
	const int SIGSYS = 31; // which Mono's own handler leaves alone

	[DllImport("libc")] static extern int raise(int signal);
	[DllImport("libc")] static extern int fflush(IntPtr stream);

	[DllImport("libc")] static extern int atoi(IntPtr text);
	static IntPtr text = Marshal.StringToHGlobalAnsi("0");

	[MethodImpl(MethodImplOptions.NoInlining)]
	static int Post(int signal) {
		return atoi(text) + raise(signal); // @Post
	}

	[MethodImpl(MethodImplOptions.NoInlining)]
	static int Close(int signal) {
		return Post(signal) + 1; // @Close
	}

	static void Main(string[] arguments) {
		fflush(IntPtr.Zero);
		Close(0);
		var sums = Enumerable.Range(0, 100).OrderBy(n => -n).GroupBy(n => n % 3).Select(g => g.Sum());
		Console.WriteLine(sums.Max() + DateTime.Now.ToString("F"));
		fflush(IntPtr.Zero);
		if (arguments.Length > 0)
			text = (IntPtr)8;
		Close(SIGSYS); // @Main
	}
}
