<?php

declare(strict_types=1);

namespace Shop;

use Redis;
use RedisException;
use UnexpectedValueException;

/**
 * A sale in Redis. Every rule lives there: this class checks no stock and takes no lock.
 * Every order has an id, so any of these calls is safe to make again after an exception.
 */
final class Sale
{
    public function __construct(private Redis $redis, public readonly string $key)
    {
    }

    public function buy(string $user, string $order, string $item, ?string $seat = null): object
    {
        return $this->ask('BUY', $user, 'ORDER', $order, 'ITEM', $item, 1, ...($seat === null ? [] : ['UNIT', $seat]));
    }

    /** Joins the waiting list. Before a draw, that is how one enters it. */
    public function join(string $user, string $order, string $item): object
    {
        return $this->ask('JOIN', $user, 'ORDER', $order, 'ITEM', $item, 1);
    }

    public function amend(string $user, string $order, int $revision, string $item, int $qty): object
    {
        return $this->ask('AMEND', 'ORDER', $order, 'USER', $user, 'IFREVISION', $revision, 'ITEM', $item, $qty);
    }

    public function cancel(string $user, string $order): object
    {
        return $this->ask('CANCEL', 'ORDER', $order, 'USER', $user);
    }

    /** The payment callback. If it fails, the provider calls again. */
    public function onPayment(string $user, string $order, int $revision, string $payment): object
    {
        $answer = $this->ask('CONFIRM', 'ORDER', $order, 'USER', $user, 'IFREVISION', $revision, 'PAYMENT', $payment);
        match ($answer->status) {
            'OK', 'ORDER_REFUNDED' => null,
            // A real shop refunds it at the provider, with the payment's id as the idempotency key.
            'PAY_BACK' => $this->redis->sAdd('provider:paid-back', $payment),
            default => throw new UnexpectedValueException("The payment is not settled yet: $answer->status."),
        };
        return $answer;
    }

    /** A real seller closes entries first, publishes them, and only then learns the seed. */
    public function draw(string $seed, int $nowMs): string
    {
        if ($this->ask('INFO')->draw_at > $nowMs) {
            $this->call('CONFIG', 'DRAW', $nowMs);
        }
        return $this->call('DRAW', $seed);
    }

    /** @return list<array<string, mixed>> What anyone needs to check a draw. Ids and payments stay private. */
    public function publicLog(): array
    {
        $log = [];
        for ($cursor = '0'; ($page = $this->ask('EVENTS', $cursor))->events; $cursor = $page->cursor) {
            foreach ($page->events as $event) {
                $log[] = array_intersect_key((array) $event, array_flip(['type', 'from', 'seed']))
                    + array_intersect_key((array) ($event->order ?? []), array_flip(['number', 'user', 'state']));
            }
        }
        return $log;
    }

    /** @return array<string, mixed> The stock, and all of the user's orders, oldest first. */
    public function view(string $user): array
    {
        $mine = [];
        while ($page = $this->ask('ORDERS', 'USER', $user, 'OFFSET', count($mine))) {
            array_push($mine, ...$page);
        }
        foreach ($mine as $order) {
            if ($order->state === 'waiting') {
                [$line] = $order->items;
                $check = $this->ask('CHECK', $user, 'ORDER', $order->id, 'ITEM', $line->item, $line->qty);
                $order->position = $check->position;
            }
        }
        return ['info' => $this->ask('INFO'), 'items' => $this->ask('ITEMS'), 'mine' => array_reverse($mine)];
    }

    public function ask(string $command, string|int ...$args): mixed
    {
        return json_decode($this->call($command, ...[...$args, 'FORMAT', 'JSON']), flags: JSON_THROW_ON_ERROR);
    }

    public function call(string $command, string|int ...$args): string
    {
        $this->redis->clearLastError();
        $reply = $this->redis->rawCommand("SECKILL.$command", $this->key, ...$args);
        // Nil and some errors come back as false, with no exception.
        return is_string($reply) ? $reply : throw new RedisException(
            $this->redis->getLastError() ?? "ERR the sale $this->key is missing"
        );
    }
}
