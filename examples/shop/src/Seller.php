<?php

declare(strict_types=1);

namespace Shop;

use PDO;
use RedisException;
use RuntimeException;
use UnexpectedValueException;

/** What only the seller may do and see. */
final class Seller
{
    public function __construct(private Store $store)
    {
    }

    /** Opens the round after the one that the seller saw, so a repeat opens no other. */
    public function reset(int $round): string
    {
        if ($round === $this->store->round) {
            (new Store($round + 1))->open();
        }
        return 'OK';
    }

    /** The launcher owns the servers. It sees this file, kills the primary, and brings it back as a replica. */
    public function killPrimary(): string
    {
        file_put_contents(Store::file('kill.new'), $this->store->primary);
        rename(Store::file('kill.new'), Store::file('kill'));
        return 'OK';
    }

    /**
     * Simulated buyers each buy, or each pay. An error ends the list of answers early, so that only those
     * who have no answer are sent again. A buyer's name is the order's id too.
     *
     * @param list<string> $buyers
     * @return array{primary: string, answers: list<string>}
     */
    public function crowd(array $buyers, bool $pays, bool $isDrill): array
    {
        $items = array_keys(array_diff_key(Store::GOODS, ['bike' => true]));
        $seats = array_merge(...array_map(Store::seats(...), Store::SEAT_ROWS));
        $answers = [];
        try {
            foreach ($buyers as $buyer) {
                $item = $isDrill ? 'sticker' : $items[crc32($buyer) % count($items)];
                $sale = $isDrill ? $this->store->sale('drill') : $this->store->saleOf($item);
                $answers[] = $pays
                    ? $sale->onPayment($buyer, $buyer, 1, "pay-$buyer")->status
                    : $sale->buy($buyer, $buyer, $item, $item === 'seat' ? $seats[array_rand($seats)] : null)->status;
            }
        } catch (UnexpectedValueException) {
            // A payment for an order that is lost never settles. The drill must go on, and report the loss.
            $answers[] = 'NOT_SETTLED';
        } catch (RedisException $error) {
            $answers ?: throw $error;
        }
        return ['primary' => $this->store->primary, 'answers' => $answers];
    }

    /** @return array{primary: string, states: array<string, string>} Each order of the drill, by its id. */
    public function drillOrders(): array
    {
        [$states, $cursor] = [[], '0'];
        do {
            $page = $this->store->sale('drill')->ask('SCAN', $cursor, 'COUNT', 1000);
            $states += array_column($page->orders, 'state', 'id');
        } while (($cursor = $page->cursor) !== '0');
        return ['primary' => $this->store->primary, 'states' => $states];
    }

    /** @return array<string, mixed> The orders in SQL. The shop only reads them: `seckill sync` writes. */
    public function sql(): array
    {
        $file = Store::file('orders.db');
        if (!is_file($file)) {
            throw new RuntimeException("The database file $file is missing. Selling goes on without it.");
        }
        $sales = array_map($this->store->sale(...), ['flash', 'concert', 'raffle', 'drill']);
        $events = array_sum(array_map(static fn (Sale $sale): int => $sale->ask('INFO')->events, $sales));
        $database = new PDO("sqlite:$file", options: [PDO::ATTR_TIMEOUT => 1]);
        $select = static function (string $columns, string $rest = '') use ($database, $sales): array {
            $query = $database->prepare("SELECT $columns WHERE sale IN (?, ?, ?, ?) $rest");
            $query->execute(array_column($sales, 'key'));
            return $query->fetchAll(PDO::FETCH_NUM);
        };
        return [
            'behind' => $events - $select('sum(seq) FROM seckill_sales')[0][0],
            'counts' => $select('count(*), state FROM seckill_orders', 'GROUP BY state'),
            'newest' => $select('user_id, sale, state FROM seckill_orders', 'ORDER BY placed_at DESC LIMIT 6'),
        ];
    }
}
