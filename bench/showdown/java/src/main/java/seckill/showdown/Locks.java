package seckill.showdown;

import io.netty.resolver.DefaultAddressResolverGroup;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.ExponentialBackoffRetry;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.config.Config;

/**
 * Distributed locks around the unguarded transaction, which commits before the lock is released.
 * A buyer looks at the stock first, so nobody joins the queue for a sale that is over.
 */
final class Locks {
    private static final int PATIENCE_S = 60;

    private Locks() { }

    static Contender redisson(Database database, int redisPort) {
        Config config = new Config();
        // Netty's DNS client would open UDP ports on every interface, and there is no name to find.
        config.setAddressResolverGroupFactory(
            (datagrams, sockets, nameServers) -> DefaultAddressResolverGroup.INSTANCE);
        config.useSingleServer()
            .setAddress("redis://127.0.0.1:" + redisPort)
            .setTimeout(PATIENCE_S * 1000);
        RLock lock = Redisson.create(config).getLock("java:lock");
        return replicas -> user -> {
            if (database.soldOut()) {
                return false;
            }
            if (!lock.tryLock(PATIENCE_S, TimeUnit.SECONDS)) {
                throw new TimeoutException("Redisson's lock never came free");
            }
            try {
                return database.buy(Purchases::unguarded, user);
            } finally {
                lock.unlock();
            }
        };
    }

    static Contender curator(Database database, int zooKeeperPort) {
        CuratorFramework client = CuratorFrameworkFactory.builder()
            .connectString("127.0.0.1:" + zooKeeperPort)
            .retryPolicy(new ExponentialBackoffRetry(100, 3))
            .ensembleTracker(false)
            .build();
        client.start();
        return replicas -> user -> {
            if (database.soldOut()) {
                return false;
            }
            // One for each click: threads that share an instance all wake at every release.
            InterProcessMutex lock = new InterProcessMutex(client, "/lock");
            if (!lock.acquire(PATIENCE_S, TimeUnit.SECONDS)) {
                throw new TimeoutException("Curator's lock never came free");
            }
            try {
                return database.buy(Purchases::unguarded, user);
            } finally {
                lock.release();
            }
        };
    }
}
