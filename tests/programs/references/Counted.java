public class Counted {
    static native void work(Object object, boolean leaks);

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        for (int i = 0; i < 100; i++)
            work(new byte[100], arguments[1].equals("leak"));
    }
}
