package seckill.showdown;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** The twin of crowd.rs, which explains how the clicks are dealt. */
record Crowd(int threads, int clicksEach, long closesAfterNs, long buyers, int replicas) {
    private static final long FIRST_USER = 100_000_000_000L;

    record Click(long user, boolean won, long sentNs, long answeredNs) { }

    List<Click> rush(Contender contender) throws Exception {
        CountDownLatch ready = new CountDownLatch(threads);
        long epoch = System.nanoTime();
        List<Callable<List<Click>>> work = new ArrayList<>();
        for (int thread = 0; thread < threads; thread++) {
            int first = thread;
            Contender.Buyer buyer = contender.connect(replicas);
            work.add(() -> {
                try (buyer) {
                    ready.countDown();
                    ready.await();
                    return click(buyer, first, epoch);
                }
            });
        }

        ExecutorService pool = Executors.newFixedThreadPool(threads);
        try {
            List<Click> clicks = new ArrayList<>();
            for (Future<List<Click>> share : pool.invokeAll(work)) {
                clicks.addAll(share.get());
            }
            return clicks;
        } finally {
            pool.shutdown();
        }
    }

    private List<Click> click(Contender.Buyer buyer, int first, long epoch) throws Exception {
        List<Click> clicks = new ArrayList<>();
        long opened = System.nanoTime();
        for (long number = first; number < buyers * clicksEach; number += threads) {
            long user = number / clicksEach;
            String name = Long.toString(FIRST_USER + user);
            long sent = System.nanoTime();
            boolean won = buyer.buy(name);
            long answered = System.nanoTime();
            clicks.add(new Click(user, won, sent - epoch, answered - epoch));
            if (answered - opened >= closesAfterNs) {
                break;
            }
        }
        return clicks;
    }
}
