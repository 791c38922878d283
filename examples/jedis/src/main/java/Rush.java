import batcher.Batcher;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Objects;
import java.util.Scanner;
import java.util.concurrent.CompletableFuture;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.UnifiedJedis;

/** Buys through the batcher for each "user order" of its input, and prints "order answer". */
public final class Rush {
  private Rush() { }

  public static void main(String[] args) {
    URI url = URI.create(Objects.requireNonNull(System.getenv("REDIS_URL"), "set REDIS_URL"));
    int replicas = Integer.parseInt(System.getenv().getOrDefault("REDIS_REPLICAS", "0"));
    int seconds = Integer.parseInt(System.getenv().getOrDefault("PATIENCE_SECONDS", "10"));
    try (UnifiedJedis redis = "1".equals(System.getenv("REDIS_CLUSTER"))
        ? RedisClusterClient.create(new HostAndPort(url.getHost(), url.getPort()))
        : RedisClient.create(url)) {
      Batcher batcher = new Batcher(redis, "sale:phone", replicas, Duration.ofSeconds(seconds));
      CompletableFuture<Void> all = CompletableFuture.completedFuture(null);
      for (var input = new Scanner(System.in, StandardCharsets.UTF_8); input.hasNext(); ) {
        String user = input.next();
        String order = input.next();
        all = CompletableFuture.allOf(all, batcher.buy(user, order)
            .exceptionally(error -> "failed: " + error.getMessage())
            .thenAccept(answer -> System.out.println(order + " " + answer)));
      }
      all.join();
    }
  }
}
