<?php

// What the page calls. This sample has no login and believes the name that it is sent;
// a real shop takes the user from its session.

declare(strict_types=1);

use Shop\Crowd;
use Shop\Orders;
use Shop\Sale;

require __DIR__ . '/../src/Crowd.php';
require __DIR__ . '/../src/Orders.php';
require __DIR__ . '/../src/Sale.php';

$field = static fn (string $name): string => is_string($_POST[$name] ?? null)
    ? $_POST[$name]
    : throw new InvalidArgumentException("$name is missing");

try {
    $sale = new Sale();
    $user = $field('user');
    $reply = match ($field('action')) {
        'view' => $sale->view($user) + (new Orders())->view(),
        'buy' => $sale->buy($user, $field('order'), $field('item')),
        'pay' => $sale->pay($user, $field('order')),
        'cancel' => $sale->cancel($user, $field('order')),
        'wave' => Crowd::wave($sale, $user),
        default => throw new InvalidArgumentException('action takes view, buy, pay, cancel or wave'),
    };
} catch (InvalidArgumentException $error) {
    http_response_code(400);
    $reply = $error->getMessage();
} catch (RedisException | RuntimeException $error) {
    error_log((string) $error);
    http_response_code(503);
    $reply = 'The shop cannot reach its sale or its database.';
}

header('Content-Type: application/json');
header('X-Content-Type-Options: nosniff');
echo json_encode($reply, JSON_THROW_ON_ERROR | JSON_INVALID_UTF8_SUBSTITUTE);
