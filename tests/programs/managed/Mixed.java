// main > callNative > native_run > native_hot, and native_run > callback > managedHot.
package demo;

public class Mixed {
    private static int sink;

    private static native void run();

    private static int managedHot(int state) {
        for (int i = 0; i < 4000000; i++)
            state = state * 1664525 + (state >>> 7) + 1013904223;
        return state;
    }

    private static void callback() {
        sink = managedHot(sink);
    }

    private static void callNative() {
        for (int lap = 0; lap < 50; lap++)
            run();
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        callNative();
        System.out.println("done");
    }
}
