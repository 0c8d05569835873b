// For Mono, which publishes its methods a hundred at a time: hence the rehearsal, and the LINQ.
using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

class Ledger {
	const int SIGSYS = 31; // which Mono's own handler leaves alone

	[DllImport("libc")] static extern int raise(int signal);
	[DllImport("libc")] static extern int fflush(IntPtr stream);

	[MethodImpl(MethodImplOptions.NoInlining)]
	static int Post(int signal) {
		return raise(signal) + 1; // @Post
	}

	[MethodImpl(MethodImplOptions.NoInlining)]
	static int Close(int signal) {
		return Post(signal) + 1; // @Close
	}

	static void Main() {
		fflush(IntPtr.Zero);
		Close(0);
		var sums = Enumerable.Range(0, 100).OrderBy(n => -n).GroupBy(n => n % 3).Select(g => g.Sum());
		Console.WriteLine(sums.Max() + DateTime.Now.ToString("F"));
		fflush(IntPtr.Zero);
		Close(SIGSYS); // @Main
	}
}
