// For the JVM: compiled methods that end in free() of a wild pointer.
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import javax.management.ObjectName;
import sun.misc.Unsafe;

public class Ledger {
	static Unsafe unsafe;

	static void post(long address) {
		unsafe.freeMemory(address);
	}

	static void close(long address) {
		Runnable posting = () -> post(address);
		posting.run();
	}

	public static void main(String[] arguments) throws Exception {
		Field field = Unsafe.class.getDeclaredField("theUnsafe");
		field.setAccessible(true);
		unsafe = (Unsafe) field.get(null);
		for (int i = 0; i < 30000; i++)
			close(unsafe.allocateMemory(8));
		ObjectName commands = new ObjectName("com.sun.management:type=DiagnosticCommand");
		ManagementFactory.getPlatformMBeanServer().invoke(commands, "compilerPerfmap", null, null);
		close(16);
	}
}
