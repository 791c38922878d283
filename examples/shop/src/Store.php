<?php

declare(strict_types=1);

namespace Shop;

use InvalidArgumentException;
use Redis;
use RuntimeException;

/** What is on offer: four goods in a first-come sale, and a prize in a raffle. */
final class Store
{
    public const LIMIT = 3;
    public const PRIZE = 'bike';
    public const GOODS = [
        'phone' => ['name' => 'Pocket phone', 'price' => 99, 'was' => 699, 'units' => 10],
        'headphones' => ['name' => 'Quiet headphones', 'price' => 29, 'was' => 199, 'units' => 30],
        'keyboard' => ['name' => 'Clicky keyboard', 'price' => 19, 'was' => 129, 'units' => 40],
        'mug' => ['name' => 'Very large mug', 'price' => 1, 'was' => 15, 'units' => 120],
        self::PRIZE => ['name' => 'Folding bike', 'price' => 49, 'was' => 899, 'units' => 3],
    ];

    private const TIMEOUT_S = 2;

    public readonly Sale $flash;
    public readonly Sale $raffle;

    public function __construct()
    {
        $url = parse_url((string) getenv('REDIS_URL'));
        $host = $url['host'] ?? throw new RuntimeException('Set REDIS_URL.');
        $redis = new Redis();
        $redis->connect($host, $url['port'] ?? 6379, self::TIMEOUT_S, null, 0, self::TIMEOUT_S);
        $this->flash = new Sale($redis, 'shop');
        $this->raffle = new Sale($redis, 'shop:raffle');
    }

    /** Safe to repeat: a running sale stays as it is. */
    public function open(): void
    {
        $start = $this->flash->nowMs() + 15_000;
        $end = $start + 3_600_000;
        // A sale's LIMIT counts over all its items.
        $this->flash->create('LIMIT', self::LIMIT, 'HOLD', '30s', 'QUEUE', 1000, 'START', $start, 'END', $end);
        $this->raffle->create('LIMIT', 1, 'HOLD', '30s', 'QUEUE', 1000, 'DRAW', $end);
        foreach (self::GOODS as $item => $good) {
            $this->saleOf($item)->offer($item, $good['units']);
        }
    }

    public function saleOf(string $item): Sale
    {
        if (!isset(self::GOODS[$item])) {
            throw new InvalidArgumentException('The shop has no such good.');
        }
        return $item === self::PRIZE ? $this->raffle : $this->flash;
    }

    /** @return array<string, mixed> */
    public function view(?string $user): array
    {
        return [
            'now' => $this->flash->nowMs(),
            'flash' => $this->flash->view($user),
            'raffle' => $this->raffle->view($user),
        ];
    }
}
