import static java.nio.charset.StandardCharsets.UTF_8;

import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.SlotHash;
import io.lettuce.core.cluster.api.async.RedisAdvancedClusterAsyncCommands;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.output.ValueOutput;
import io.lettuce.core.protocol.CommandArgs;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import java.util.zip.CRC32;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnection;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Buys, confirms and reads events with Spring Data Redis on Lettuce. */
public record Buy(StringRedisTemplate redis, int replicas) {
  private static final String SALE = "sale:phone";

  /** Plain UTF-8: a template's serializers would quote or wrap the ids. */
  private static byte[][] bytes(String... args) {
    return Stream.of(args).map(arg -> arg.getBytes(UTF_8)).toArray(byte[][]::new);
  }

  String call(String command, String... args) {
    RedisCallback<byte[]> raw = connection -> (byte[]) connection.execute(command, bytes(args));
    return new String(redis.execute(raw), UTF_8);
  }

  void buy(String user, String order) {
    String answer = call("SECKILL.BUY", SALE, user, "ORDER", order);
    // A refusal throws nothing.
    if ("OK".equals(answer)) {
      System.out.println(user + " has " + order);
    } else {
      System.out.println(user + " is refused: " + answer);
    }
  }

  void confirm(String order) throws Exception {
    // WAIT covers only its own connection, and on a cluster it has no key to be routed by.
    try (var connection = redis.getRequiredConnectionFactory().getConnection()) {
      var node = ((LettuceConnection) connection).getNativeConnection();
      if (node instanceof RedisAdvancedClusterAsyncCommands<byte[], byte[]> cluster) {
        var nodes = cluster.getStatefulConnection().getPartitions();
        node = cluster.getConnection(nodes.getMasterBySlot(SlotHash.getSlot(SALE)).getNodeId());
      }
      var codec = ByteArrayCodec.INSTANCE;
      var args = new CommandArgs<>(codec).addValues(bytes(SALE, "ORDER", order));
      var id = node.clientId();
      var reply = node.dispatch(
          () -> "SECKILL.CONFIRM".getBytes(UTF_8), new ValueOutput<>(codec), args);
      long copies = node.waitForReplication(replicas, 1000).get();
      // After a reconnection Lettuce resends WAIT alone, which proves nothing.
      if (copies < replicas || !id.get().equals(node.clientId().get())) {
        throw new IllegalStateException(order + " is not replicated yet: confirm it again");
      }
      String answer = new String(reply.get(), UTF_8);
      if ("OK".equals(answer)) {
        System.out.println(order + " is paid");
      } else {
        System.out.println(order + " is not confirmed: " + answer);
      }
    }
  }

  void printEvents() {
    String cursor = "0";
    JsonNode page;
    do {
      // Without FORMAT JSON, execute() would return the last string of the reply alone.
      page = JsonMapper.shared().readTree(call("SECKILL.EVENTS", SALE, cursor, "FORMAT", "JSON"));
      for (JsonNode event : page.get("events")) {
        System.out.println("event " + event.get("seq") + ": " + event.get("type").asString());
      }
      cursor = page.get("cursor").asString();
    } while (!page.get("events").isEmpty());
  }

  /** The key that a user buys from, where a sale is split into parts. */
  static String partKey(String name, int parts, String user) {
    var crc = new CRC32();
    crc.update(user.getBytes(UTF_8));
    return name + ":" + crc.getValue() % parts;
  }

  /** Under Spring Boot, have the StringRedisTemplate injected instead. */
  public static void main(String[] args) throws Exception {
    var url = RedisURI.create(Objects.requireNonNull(System.getenv("REDIS_URL"), "set REDIS_URL"));
    int replicas = Integer.parseInt(System.getenv().getOrDefault("REDIS_REPLICAS", "0"));
    RedisConfiguration servers = "1".equals(System.getenv("REDIS_CLUSTER"))
        ? new RedisClusterConfiguration(List.of(url.getHost() + ":" + url.getPort()))
        : LettuceConnectionFactory.createRedisConfiguration(url);
    var factory = new LettuceConnectionFactory(servers);
    factory.start();
    try {
      Buy shop = new Buy(new StringRedisTemplate(factory), replicas);
      shop.call("SECKILL.STOCK.SET", SALE, "1", "NX", "HOLD", "15m");
      shop.buy("mei", "order-1");
      shop.buy("mei", "order-1"); // A resend takes no more stock.
      shop.buy("raj", "order-2");
      shop.confirm("order-1");
      shop.printEvents();
      for (String user : List.of("mei", "小明", "🎉")) {
        System.out.println(partKey("sale:tv", 12, user));
      }
    } finally {
      factory.destroy();
    }
  }
}
