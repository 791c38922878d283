<?php

// What the page calls. The status 503 means "this may or may not have happened: send the same request again".

declare(strict_types=1);

namespace Shop;

use DomainException;
use Exception;
use InvalidArgumentException;
use RedisException;
use UnexpectedValueException;

foreach (['Request', 'Sale', 'Seller', 'Store'] as $class) {
    require __DIR__ . "/../src/$class.php";
}

function forVisitor(Request $request): mixed
{
    [$user, $action, $store] = [$request->user(), $request->text('action'), new Store()];
    if ($action === 'view' || $action === 'log') {
        return $action === 'view' ? $store->view($user) : $store->sale('raffle')->publicLog();
    }
    [$order, $item] = [$request->ownId('order'), $request->text('item')];
    $sale = $store->saleOf($item);
    return match ($action) {
        'buy' => $sale->buy($user, $order, $item, $item === 'seat' ? $request->text('seat') : null),
        'join' => $sale->join($user, $order, $item),
        'amend' => $sale->amend($user, $order, $request->number('revision'), $item, $request->number('quantity')),
        'cancel' => $sale->cancel($user, $order),
        // The page stands in for the provider. A real shop takes this only from the provider's signed notice.
        // A payment goes to the sale that it was made for, even if a new round has opened since.
        'pay' => (new Store($request->number('round')))->saleOf($item)
            ->onPayment($user, $order, $request->number('revision'), $request->ownId('payment')),
        default => throw new InvalidArgumentException('There is no such action.'),
    };
}

function forSeller(Request $request): mixed
{
    $request->requireSeller();
    $seller = new Seller($store = new Store());
    return match ($action = $request->text('action')) {
        'draw' => $store->sale('raffle')->draw($request->text('seed'), $store->nowMs()),
        'reset' => $seller->reset($request->number('round')),
        'kill' => $seller->killPrimary(),
        'buy', 'pay' => $seller->crowd($request->texts('buyers'), $action === 'pay', $request->text('in') === 'drill'),
        'drilled' => $seller->drillOrders(),
        'sql' => $seller->sql(),
        default => throw new InvalidArgumentException('There is no such action.'),
    };
}

try {
    $reply = isset($_GET['seller']) ? forSeller(new Request()) : forVisitor(new Request());
} catch (Exception $error) {
    $reply = $error->getMessage();
    http_response_code(match (true) {
        $error instanceof InvalidArgumentException => 400,
        $error instanceof DomainException => 403,
        $error instanceof UnexpectedValueException => 503,
        // UNSURE, NOREPLICAS, TRYAGAIN, READONLY and a broken connection all pass. These four do not.
        $error instanceof RedisException && !preg_match('/^(ERR|WRONGTYPE|OOM|NOPERM) /', $reply) => 503,
        default => 500,
    });
}

header('Content-Type: application/json');
header('X-Content-Type-Options: nosniff');
echo json_encode($reply, JSON_THROW_ON_ERROR | JSON_INVALID_UTF8_SUBSTITUTE);
