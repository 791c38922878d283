<?php

declare(strict_types=1);

namespace Shop;

/** Simulated buyers, for the button on the page. */
final class Crowd
{
    private const WAVE = 50;

    /** @return list<string> Each buyer's answer. The same name sends the same orders again. */
    public static function wave(Sale $sale, string $name): array
    {
        $items = array_keys(Sale::GOODS);
        $answers = [];
        for ($buyer = 0; $buyer < self::WAVE; $buyer++) {
            $user = "$name-$buyer";
            $order = hash('xxh64', $user);
            $answers[] = $answer = $sale->buy($user, $order, $items[$buyer % count($items)]);
            if ($answer === 'OK' && $buyer % 3 !== 0) {
                $sale->pay($user, $order);
            }
        }
        return $answers;
    }
}
