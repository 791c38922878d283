import java.net.URI;
import java.util.List;
import java.util.Objects;
import java.util.zip.CRC32;
import org.json.JSONArray;
import org.json.JSONObject;
import redis.clients.jedis.AbstractPipeline;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.Response;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.util.SafeEncoder;

/** Buys, confirms and reads events with Jedis. */
public record Buy(UnifiedJedis redis, int replicas) {
  private static final String SALE = "sale:phone";

  /** key() routes the command on a cluster, and STRING decodes what would be a byte[]. */
  private static CommandObject<String> command(String name, Object... args) {
    var arguments = new CommandArguments(() -> SafeEncoder.encode(name)).key(SALE);
    return new CommandObject<>(arguments.addObjects(args), BuilderFactory.STRING);
  }

  void buy(String user, String order) {
    String answer = redis.executeCommand(command("SECKILL.BUY", user, "ORDER", order));
    // A refusal throws nothing.
    if ("OK".equals(answer)) {
      System.out.println(user + " has " + order);
    } else {
      System.out.println(user + " is refused: " + answer);
    }
  }

  void confirm(String order) {
    // WAIT covers only its own connection: a pipeline keeps both commands on it.
    try (AbstractPipeline pipeline = redis.pipelined()) {
      Response<String> answer = pipeline.executeCommand(command("SECKILL.CONFIRM", "ORDER", order));
      Response<Long> copies = pipeline.waitReplicas(SALE, replicas, 1000);
      pipeline.sync();
      if (copies.get() < replicas) {
        throw new IllegalStateException(order + " is not replicated yet: confirm it again");
      }
      if ("OK".equals(answer.get())) {
        System.out.println(order + " is paid");
      } else {
        System.out.println(order + " is not confirmed: " + answer.get());
      }
    }
  }

  void printEvents() {
    String cursor = "0";
    JSONArray events;
    do {
      String json = redis.executeCommand(command("SECKILL.EVENTS", cursor, "FORMAT", "JSON"));
      JSONObject page = new JSONObject(json);
      events = page.getJSONArray("events");
      for (int i = 0; i < events.length(); i++) {
        JSONObject event = events.getJSONObject(i);
        System.out.println("event " + event.getLong("seq") + ": " + event.getString("type"));
      }
      cursor = page.getString("cursor");
    } while (!events.isEmpty());
  }

  /** The key that a user buys from, where a sale is split into parts. */
  static String partKey(String name, int parts, String user) {
    var crc = new CRC32();
    crc.update(SafeEncoder.encode(user));
    return name + ":" + crc.getValue() % parts;
  }

  public static void main(String[] args) {
    URI url = URI.create(Objects.requireNonNull(System.getenv("REDIS_URL"), "set REDIS_URL"));
    int replicas = Integer.parseInt(System.getenv().getOrDefault("REDIS_REPLICAS", "0"));
    try (UnifiedJedis redis = "1".equals(System.getenv("REDIS_CLUSTER"))
        ? RedisClusterClient.create(new HostAndPort(url.getHost(), url.getPort()))
        : RedisClient.create(url)) {
      redis.executeCommand(command("SECKILL.STOCK.SET", 1, "NX", "HOLD", "15m"));
      Buy shop = new Buy(redis, replicas);
      shop.buy("mei", "order-1");
      shop.buy("mei", "order-1"); // A resend takes no more stock.
      shop.buy("raj", "order-2");
      shop.confirm("order-1");
      shop.printEvents();
      for (String user : List.of("mei", "小明", "🎉")) {
        System.out.println(partKey("sale:tv", 12, user));
      }
    }
  }
}
