package seckill.showdown;

/** One way of buying. */
interface Contender {
    /** What one thread of the crowd buys through, from a server with so many replicas. */
    Buyer connect(int replicas);

    interface Buyer extends AutoCloseable {
        /** Whether the user got a unit. */
        boolean buy(String user) throws Exception;

        @Override
        default void close() { }
    }
}
