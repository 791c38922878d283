package seckill.showdown;

import java.nio.charset.StandardCharsets;
import java.util.List;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.commands.ProtocolCommand;
import redis.clients.jedis.util.SafeEncoder;

/** The module, through Jedis: Redisson has no call for a command that it does not know. */
final class Seckill implements Contender {
    private static final String KEY = "java:sale";
    private static final int PATIENCE_MS = 60_000;
    private static final ProtocolCommand STOCK_SET = command("SECKILL.STOCK.SET");
    private static final ProtocolCommand BUY = command("SECKILL.BUY");
    private static final ProtocolCommand INFO = command("SECKILL.INFO");

    private final int port;

    Seckill(int port) {
        this.port = port;
    }

    @Override
    public void open(int units) {
        try (Jedis redis = redis()) {
            redis.del(KEY);
            redis.sendCommand(STOCK_SET, KEY, Integer.toString(units));
        }
    }

    @Override
    public Buyer connect() {
        Jedis redis = redis();
        return new Buyer() {
            @Override
            public boolean buy(String user) {
                String answer = SafeEncoder.encode((byte[]) redis.sendCommand(BUY, KEY, user));
                return switch (answer) {
                    case "OK" -> true;
                    case "SOLD_OUT", "DUPLICATE" -> false;
                    default -> throw new IllegalStateException("BUY answered " + answer);
                };
            }

            @Override
            public void close() {
                redis.close();
            }
        };
    }

    @Override
    public Ledger ledger() {
        try (Jedis redis = redis()) {
            List<?> info = (List<?>) SafeEncoder.encodeObject(redis.sendCommand(INFO, KEY));
            return new Ledger(field(info, "available"), field(info, "buyers"));
        }
    }

    private static long field(List<?> info, String name) {
        return (Long) info.get(info.indexOf(name) + 1);
    }

    private Jedis redis() {
        Jedis redis = new Jedis("127.0.0.1", port, PATIENCE_MS);
        redis.ping();
        return redis;
    }

    private static ProtocolCommand command(String name) {
        byte[] raw = name.getBytes(StandardCharsets.US_ASCII);
        return () -> raw;
    }
}
