package seckill.showdown;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;

/**
 * Runs one sale for each line of its input and prints what happened; java.rs describes the lines
 * and does the judging. It stays up between sales, so that compiled code stays warm.
 */
public final class Driver {
    private Driver() { }

    /** Takes the ports of Redis and ZooKeeper, and MariaDB's URL, user, password and pool size. */
    public static void main(String[] args) {
        // The libraries' threads would keep the process alive after main.
        try {
            serve(contenders(args));
            System.exit(0);
        } catch (Exception | LinkageError error) {
            error.printStackTrace();
            System.exit(1);
        }
    }

    private static Map<String, Contender> contenders(String[] args) throws SQLException {
        int redisPort = Integer.parseInt(args[0]);
        int zooKeeperPort = Integer.parseInt(args[1]);
        Database database = new Database(args[2], args[3], args[4], Integer.parseInt(args[5]));
        return Map.of(
            "seckill", new Seckill(redisPort),
            "unguarded", sql(database, Purchases::unguarded),
            "version-column", sql(database, Purchases::versionColumn),
            "select-for-update", sql(database, Purchases::selectForUpdate),
            "conditional-update", sql(database, Purchases::conditionalUpdate),
            "redisson", Locks.redisson(database, redisPort),
            "curator", Locks.curator(database, zooKeeperPort));
    }

    private static Contender sql(Database database, Database.Purchase purchase) {
        return database.contender(user -> database.buy(purchase, user));
    }

    private static void serve(Map<String, Contender> contenders) throws Exception {
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintWriter(System.out, false, StandardCharsets.UTF_8);
        out.println("ready");
        out.flush();
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            String[] words = line.split(" ");
            Contender contender = contenders.get(words[0]);
            contender.open(Integer.parseInt(words[1]));
            Crowd crowd = new Crowd(
                Integer.parseInt(words[2]),
                Integer.parseInt(words[3]),
                Long.parseLong(words[4]),
                Long.parseLong(words[5]));
            List<Crowd.Click> clicks = crowd.rush(contender);
            Contender.Ledger ledger = contender.ledger();

            out.println(clicks.size() + " " + ledger.left() + " " + ledger.buyers());
            for (Crowd.Click click : clicks) {
                out.println(click.user() + " " + (click.won() ? 1 : 0)
                    + " " + click.sentNs() + " " + click.answeredNs());
            }
            out.flush();
        }
    }
}
