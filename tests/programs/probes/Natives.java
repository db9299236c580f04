/** Calls each native method often enough to have it both interpreted and compiled. */
public class Natives {
    static native byte[] allocate(int size);

    static native void fail();

    static native long weigh(long a, long b, long c, long d, long e, long f, long g, long h);

    public static void main(String[] arguments) {
        long bytes = 0, weight = 0, caught = 0;

        System.load(arguments[0]);
        for (int i = 0; i < 20000; i++) {
            bytes += allocate(10000).length;
            weight += weigh(0, 1, 2, 3, 4, 5, 6, 7);
            try {
                fail();
            } catch (IllegalStateException thrown) {
                caught += thrown.getStackTrace()[1].getMethodName().equals("main") ? 1 : 0;
            }
        }
        System.out.println(bytes + " " + weight + " " + caught);
    }
}
