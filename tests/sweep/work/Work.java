import java.sql.DriverManager;

/** Uses SQLite's JNI library, or the one that its argument names. */
class Work {
    static native void lose(String text);

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 0) {
            System.load(arguments[0]);
            for (int i = 0; i < 20; i++)
                lose("a string that is never released");
            return;
        }
        try (var database = DriverManager.getConnection("jdbc:sqlite::memory:")) {
            for (int i = 0; i < 200; i++)
                try (var query = database.prepareStatement("select hex(?)")) {
                    query.setInt(1, i);
                    query.executeQuery().getString(1);
                }
        }
    }
}
