<?php

// Buys, confirms and reads events with phpredis.

declare(strict_types=1);

const SALE = 'sale:phone';

function connect(): Redis|RedisCluster
{
    $url = parse_url((string) getenv('REDIS_URL'));
    $host = $url['host'] ?? throw new RuntimeException('set REDIS_URL');
    $port = $url['port'] ?? 6379;
    if (getenv('REDIS_CLUSTER') === '1') {
        return new RedisCluster(null, ["$host:$port"]);
    }
    $redis = new Redis();
    $redis->connect($host, $port);
    // Otherwise it reconnects in silence, also between a write and its WAIT.
    $redis->setOption(Redis::OPT_MAX_RETRIES, 0);
    return $redis;
}

function send(Redis|RedisCluster $redis, string $command, string|int ...$args): string|int
{
    $redis->clearLastError();
    // RedisCluster takes one more argument first: a key that picks the node.
    $reply = $redis instanceof RedisCluster
        ? $redis->rawCommand(SALE, $command, ...$args)
        : $redis->rawCommand($command, ...$args);
    // Nil and most errors come back as false, with no exception.
    if (!is_string($reply) && !is_int($reply)) {
        throw new RuntimeException($redis->getLastError() ?? "$command answered nil");
    }
    return $reply;
}

function buy(Redis|RedisCluster $redis, string $user, string $order): void
{
    $answer = send($redis, 'SECKILL.BUY', SALE, $user, 'ORDER', $order);
    // `if ($answer)` would also let SOLD_OUT through.
    echo $answer === 'OK' ? "$user has $order\n" : "$user is refused: $answer\n";
}

function confirm(Redis|RedisCluster $redis, string $order): void
{
    // WAIT covers only its own connection. phpredis keeps one for each node.
    $replicas = (int) getenv('REDIS_REPLICAS');
    $answer = send($redis, 'SECKILL.CONFIRM', SALE, 'ORDER', $order);
    if (send($redis, 'WAIT', $replicas, 1000) < $replicas) {
        throw new RuntimeException("$order is not replicated yet: confirm it again");
    }
    echo $answer === 'OK' ? "$order is paid\n" : "$order is not confirmed: $answer\n";
}

function printEvents(Redis|RedisCluster $redis): void
{
    $cursor = '0';
    do {
        $json = (string) send($redis, 'SECKILL.EVENTS', SALE, $cursor, 'FORMAT', 'JSON');
        ['cursor' => $cursor, 'events' => $events] = json_decode($json, true);
        foreach ($events as $event) {
            echo "event {$event['seq']}: {$event['type']}\n";
        }
    } while ($events !== []);
}

// The key that a user buys from, where a sale is split into parts.
function partKey(string $name, int $parts, string $user): string
{
    return "$name:" . crc32($user) % $parts;
}

$redis = connect();
send($redis, 'SECKILL.STOCK.SET', SALE, 1, 'NX', 'HOLD', '15m');
buy($redis, 'mei', 'order-1');
buy($redis, 'mei', 'order-1'); // A resend takes no more stock.
buy($redis, 'raj', 'order-2');
confirm($redis, 'order-1');
printEvents($redis);
foreach (['mei', '小明', '🎉'] as $user) {
    echo partKey('sale:tv', 12, $user), "\n";
}
