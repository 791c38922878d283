package seckill.showdown;

/** One way of selling, with the store that it sells from. */
interface Contender {
    /** Replaces the last sale with a new one. */
    void open(int units) throws Exception;

    /** What one thread of the crowd buys through. */
    Buyer connect();

    Ledger ledger() throws Exception;

    /** What the store holds once the crowd has gone. */
    record Ledger(long left, long buyers) { }

    interface Buyer extends AutoCloseable {
        /** Whether the user got a unit. */
        boolean buy(String user) throws Exception;

        @Override
        default void close() { }
    }
}
