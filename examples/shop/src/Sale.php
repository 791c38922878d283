<?php

declare(strict_types=1);

namespace Shop;

use InvalidArgumentException;
use Redis;
use RuntimeException;

/** The sale in Redis. Every rule lives there: this class checks no stock and takes no lock. */
final class Sale
{
    public const KEY = 'shop';

    public const GOODS = [
        'phone' => ['name' => 'Pocket phone', 'price' => 99, 'was' => 699, 'units' => 10],
        'headphones' => ['name' => 'Quiet headphones', 'price' => 29, 'was' => 199, 'units' => 30],
        'keyboard' => ['name' => 'Clicky keyboard', 'price' => 19, 'was' => 129, 'units' => 40],
        'mug' => ['name' => 'Very large mug', 'price' => 1, 'was' => 15, 'units' => 120],
    ];

    private Redis $redis;

    public function __construct()
    {
        $url = parse_url((string) getenv('REDIS_URL'));
        $host = $url['host'] ?? throw new RuntimeException('set REDIS_URL');
        $this->redis = new Redis();
        $this->redis->pconnect($host, $url['port'] ?? 6379);
    }

    /** Safe to repeat: CREATE and NX leave a running sale as it is. */
    public function open(): void
    {
        $start = $this->nowMs() + 15_000;
        // The sale's LIMIT counts over all its items: one win for each user.
        $this->call('CREATE', 'LIMIT', 1, 'HOLD', '30s', 'START', $start, 'END', $start + 3_600_000);
        foreach (self::GOODS as $item => $good) {
            $this->call('STOCK.SET', $good['units'], 'ITEM', $item, 'NX');
        }
    }

    public function buy(string $user, string $order, string $item): string
    {
        return $this->call('BUY', $user, 'ORDER', $order, 'ITEM', $item, 1);
    }

    /** A real shop calls this from the payment callback, and pays back on ORDER_CANCELLED. */
    public function pay(string $user, string $order): string
    {
        return $this->call('CONFIRM', 'ORDER', $order, 'USER', $user, 'LATE');
    }

    public function cancel(string $user, string $order): string
    {
        return $this->call('CANCEL', 'ORDER', $order, 'USER', $user);
    }

    /** @return array<string, mixed> What the page shows, with the user's newest order. */
    public function view(string $user): array
    {
        return [
            'now' => $this->nowMs(),
            'sale' => $this->read('INFO'),
            'items' => $this->read('ITEMS'),
            'mine' => $user === '' ? [] : $this->read('ORDERS', 'USER', $user, 'COUNT', 1),
        ];
    }

    /** Redis's clock opens the sale and ends the holds, so the countdowns follow it. */
    private function nowMs(): int
    {
        [$seconds, $microseconds] = $this->redis->time();
        return (int) $seconds * 1000 + intdiv((int) $microseconds, 1000);
    }

    private function read(string $command, string|int ...$args): mixed
    {
        $json = $this->call($command, ...[...$args, 'FORMAT', 'JSON']);
        return json_decode($json, flags: JSON_THROW_ON_ERROR);
    }

    private function call(string $command, string|int ...$args): string
    {
        $this->redis->clearLastError();
        $reply = $this->redis->rawCommand("SECKILL.$command", self::KEY, ...$args);
        if (is_string($reply)) {
            return $reply;
        }
        $error = $this->redis->getLastError() ?? throw new RuntimeException('no sale: run open.php');
        // The module names the argument that it refuses, such as a user of more than 256 bytes.
        throw new InvalidArgumentException($error);
    }
}
