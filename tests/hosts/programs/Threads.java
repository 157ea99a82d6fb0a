import java.util.stream.IntStream;

/** The JVM handles stack overflows and null pointers through SIGSEGV, and stops threads for its collector. */
public class Threads {
    static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    static long work(int seed) {
        long sum = 0;
        for (int i = 0; i < 300000; i++) {
            String text = i % 50000 == 0 ? null : Integer.toString(i * seed);
            try {
                sum += text.hashCode();
            } catch (NullPointerException expected) {
                try {
                    overflow(0);
                } catch (StackOverflowError alsoExpected) {
                    sum++;
                }
            }
        }
        return sum;
    }

    public static void main(String[] arguments) {
        System.out.println(IntStream.range(1, 5).parallel().mapToLong(Threads::work).sum());
    }
}
