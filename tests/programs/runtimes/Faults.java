// Recovers from the faults that the JVM lives by, and then, if asked, from one too many.
public class Faults {
	static int deeper(int depth) {
		return deeper(depth + 1) + 1;
	}

	public static void main(String[] arguments) throws Exception {
		try {
			System.out.println(System.getProperty("unset").length());
		} catch (NullPointerException error) {
			System.out.println("null");
		}
		try {
			deeper(0);
		} catch (StackOverflowError error) {
			System.out.println("overflow");
		}
		if (arguments[0].equals("crash")) {
			var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
			field.setAccessible(true);
			((sun.misc.Unsafe)field.get(null)).putInt(0x40, 1);
		}
	}
}
