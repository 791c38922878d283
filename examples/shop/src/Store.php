<?php

declare(strict_types=1);

namespace Shop;

use InvalidArgumentException;
use Redis;
use RedisException;
use RuntimeException;

/** What is on offer: four goods in a first-come sale, the seats of a concert, and a prize in a raffle. */
final class Store
{
    public const LIMIT = 3;
    public const SEAT_ROWS = ['A', 'B', 'C', 'D'];
    public const GOODS = [
        'phone' => ['name' => 'Pocket phone', 'price' => 99, 'sale' => 'flash', 'units' => 10],
        'headphones' => ['name' => 'Quiet headphones', 'price' => 29, 'sale' => 'flash', 'units' => 30],
        'keyboard' => ['name' => 'Clicky keyboard', 'price' => 19, 'sale' => 'flash', 'units' => 40],
        'mug' => ['name' => 'Very large mug', 'price' => 1, 'sale' => 'flash', 'units' => 120],
        'seat' => ['name' => 'Concert seat', 'price' => 12, 'sale' => 'concert'],
        'bike' => ['name' => 'Folding bike', 'price' => 49, 'sale' => 'raffle', 'units' => 3],
    ];

    /** Longer than the two seconds after which the module says UNSURE. */
    private const TIMEOUT_S = 3;

    public readonly string $primary;
    /** Each round has keys of its own, so no order is ever deleted. */
    public readonly int $round;
    private Redis $redis;

    /** Each request asks Sentinel anew, so a request that is sent again finds the new primary. */
    public function __construct(?int $round = null)
    {
        $url = parse_url(self::setting('REDIS_URL'));
        $sentinel = self::connect($url['host'], $url['port']);
        [$host, $port] = $sentinel->rawCommand('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', trim($url['path'], '/'))
            ?: throw new RedisException('Sentinel knows no primary.');
        $this->redis = self::connect($host, (int) $port);
        $this->primary = "$host:$port";
        $this->round = $round ?? (is_file(self::file('round')) ? (int) file_get_contents(self::file('round')) : 1);
    }

    /** Safe to repeat: a running sale stays as it is. */
    public function open(): void
    {
        $start = $this->nowMs() + 15_000;
        $end = $start + 3_600_000;
        // A sale's LIMIT counts over all its items, and counts a place in a waiting list too.
        $rules = ['LIMIT', self::LIMIT, 'HOLD', '60s', 'START', $start, 'END', $end];
        $this->sale('flash')->call('CREATE', 'QUEUE', 1000, ...$rules);
        $this->sale('concert')->call('CREATE', ...$rules);
        $this->sale('raffle')->call('CREATE', 'LIMIT', 1, 'HOLD', '60s', 'QUEUE', 1000, 'DRAW', $end);
        $this->sale('drill')->call('STOCK.SET', 1_000_000_000, 'ITEM', 'sticker', 'NX');
        foreach (self::GOODS as $item => $good) {
            if (isset($good['units'])) {
                $this->saleOf($item)->call('STOCK.SET', $good['units'], 'ITEM', $item, 'NX');
            }
        }
        foreach (self::SEAT_ROWS as $row) {
            $this->sale('concert')->call('UNIT', 'ITEM', 'seat', 'ADD', 'ROW', $row, 'NAMES', ...self::seats($row));
        }
        // These entrants never pay, so their prizes pass down the list.
        foreach (range(1, 9) as $entrant) {
            $this->sale('raffle')->join("entrant-$entrant", "entry-$entrant", 'bike');
        }
        file_put_contents(self::file('round.new'), $this->round);
        rename(self::file('round.new'), self::file('round'));
    }

    /** @return array<string, mixed> */
    public function view(string $user): array
    {
        $sales = array_map(fn (string $name): array => $this->sale($name)->view($user), ['flash', 'concert', 'raffle']);
        // A large hall would ask for FORMAT BITS.
        $seats = $this->sale('concert')->ask('UNITS', 'ITEM', 'seat');
        return ['now' => $this->nowMs(), 'round' => $this->round] + compact('user', 'sales', 'seats');
    }

    public function sale(string $name): Sale
    {
        return new Sale($this->redis, "shop:$this->round:$name");
    }

    public function saleOf(string $item): Sale
    {
        return $this->sale(self::GOODS[$item]['sale'] ?? throw new InvalidArgumentException('There is no such good.'));
    }

    /** Redis's clock opens the sale and ends the holds, so the countdowns follow it. */
    public function nowMs(): int
    {
        [$seconds, $microseconds] = $this->redis->time();
        return (int) $seconds * 1000 + intdiv((int) $microseconds, 1000);
    }

    /** @return list<string> */
    public static function seats(string $row): array
    {
        return array_map(static fn (int $number): string => "$row$number", range(1, 8));
    }

    public static function file(string $name): string
    {
        return self::setting('SHOP_FOLDER') . "/$name";
    }

    public static function setting(string $name): string
    {
        return getenv($name) ?: throw new RuntimeException("Set $name.");
    }

    private static function connect(string $host, int $port): Redis
    {
        $redis = new Redis();
        $redis->connect($host, $port, self::TIMEOUT_S, null, 0, self::TIMEOUT_S);
        return $redis;
    }
}
