package batcher;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import redis.clients.jedis.AbstractPipeline;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.util.SafeEncoder;

/**
 * Gathers the purchases of many threads into SECKILL.MBUY. One batch is in flight while the next
 * gathers, so a lone purchase leaves at once. It needs no closing.
 */
public final class Batcher {
  private static final int BATCH_MAX = 1000;
  private static final int QUEUE_MAX = 10_000;
  private static final String LASTING_ERROR = "(?s)(ERR|WRONGTYPE|OOM|NOPERM) .*";
  private static final Executor SENDERS = Executors.newCachedThreadPool(work -> {
    Thread thread = new Thread(work, "seckill-batcher");
    thread.setDaemon(true);
    return thread;
  });

  private record Purchase(String user, String order, long sinceNs,
      CompletableFuture<String> answer) { }

  private final Queue<Purchase> queue = new ArrayDeque<>();
  private final UnifiedJedis redis;
  private final String sale;
  private final int replicas;
  private final Duration patience;
  private final Object[] lines;
  private boolean sending;

  /**
   * A win is told only once {@code replicas} have it. A batch is resent until its oldest purchase
   * has waited for {@code patience}. Each buys {@code lines}, as "ITEM", "phone", 1, or one unit.
   */
  public Batcher(
      UnifiedJedis redis, String sale, int replicas, Duration patience, Object... lines) {
    this.redis = redis;
    this.sale = sale;
    this.replicas = replicas;
    this.patience = patience;
    this.lines = lines.clone();
  }

  /**
   * Gives BUY's answer. RejectedExecutionException means that nothing was sent; after any other
   * failure the order may stand. Chain slow work with the Async methods, or it delays every buyer.
   */
  public synchronized CompletableFuture<String> buy(String user, String order) {
    if (queue.size() == QUEUE_MAX) {
      return CompletableFuture.failedFuture(new RejectedExecutionException("the queue is full"));
    }
    var answer = new CompletableFuture<String>();
    queue.add(new Purchase(
        Objects.requireNonNull(user), Objects.requireNonNull(order), System.nanoTime(), answer));
    if (!sending) {
      SENDERS.execute(this::drain);
      sending = true;
    }
    return answer;
  }

  private synchronized List<Purchase> nextBatch() {
    List<Purchase> batch = new ArrayList<>();
    while (batch.size() < BATCH_MAX && !queue.isEmpty()) {
      batch.add(queue.remove());
    }
    sending = !batch.isEmpty();
    return batch;
  }

  private void drain() {
    for (var batch = nextBatch(); !batch.isEmpty(); batch = nextBatch()) {
      try {
        var answers = sendUntilAnswered(batch).iterator();
        batch.forEach(purchase -> purchase.answer().complete(answers.next()));
      } catch (RuntimeException | InterruptedException error) {
        batch.forEach(purchase -> purchase.answer().completeExceptionally(error));
      }
    }
  }

  /** Every order is named, so sending it again takes no more stock. */
  private List<String> sendUntilAnswered(List<Purchase> batch) throws InterruptedException {
    for (boolean again = false; ; again = true) {
      try {
        if (again) {
          redis.exists(sale); // Unlike a pipeline, this finds a cluster's new primary.
        }
        return send(batch);
      } catch (RuntimeException error) {
        boolean late = System.nanoTime() - batch.get(0).sinceNs() > patience.toNanos();
        if (late || String.valueOf(error.getMessage()).matches(LASTING_ERROR)) {
          throw error;
        }
        Thread.sleep(50);
      }
    }
  }

  private List<String> send(List<Purchase> batch) {
    var command = new CommandArguments(() -> SafeEncoder.encode("SECKILL.MBUY")).key(sale);
    command.addObjects(lines).add("ORDERS");
    batch.forEach(purchase -> command.add(purchase.user()).add(purchase.order()));
    // WAIT covers only its own connection: a pipeline keeps both commands on it.
    try (AbstractPipeline pipeline = redis.pipelined()) {
      var reply = pipeline.executeCommand(new CommandObject<>(command, BuilderFactory.STRING_LIST));
      var copies = replicas > 0 ? pipeline.waitReplicas(sale, replicas, 1000) : null;
      pipeline.sync();
      if (reply.get().contains("OK") && copies != null && copies.get() < replicas) {
        throw new IllegalStateException("not replicated yet");
      }
      return reply.get();
    }
  }
}
